#include "loader/debug_file.hpp"

#include "loader/elf_bytes.hpp"
#include "support/error.hpp"

#include <elf.h>

#include <climits>

namespace emucov {
namespace {

namespace fs = std::filesystem;

const fs::path system_debug_folder = "/usr/lib/debug";

std::uint64_t align_to_word(std::uint64_t size) {
    return (size + 3) & ~std::uint64_t{3};
}

/// In hexadecimal; empty if there is none.
std::string build_id(const ElfFile& file) {
    const Bytes note = file.section_bytes(".note.gnu.build-id");
    const auto header = record_at<Elf32_Nhdr>(note, 0);
    std::string text;
    for (const std::uint8_t byte : slice(note, sizeof header + align_to_word(header.n_namesz), header.n_descsz)) {
        text += fmt::format("{:02x}", byte);
    }
    return text;
}

/// The CRC-32 that `.gnu_debuglink` holds.
std::uint32_t link_checksum(Bytes bytes) {
    constexpr std::uint32_t polynomial = 0xEDB88320;
    std::uint32_t remainder = ~0U;
    for (const std::uint8_t byte : bytes) {
        remainder ^= byte;
        for (int bit = 0; bit < CHAR_BIT; ++bit) {
            remainder = (remainder >> 1) ^ (polynomial & -(remainder & 1));
        }
    }
    return ~remainder;
}

std::shared_ptr<const ElfFile> open_if_debug_file(const fs::path& path) {
    std::error_code error;
    if (!is_regular_file(path, error)) {
        return nullptr;
    }
    try {
        auto file = ElfFile::open(path);
        return has_dwarf(*file) ? file : nullptr;
    } catch (const Error&) {
        return nullptr;
    }
}

} // namespace

bool has_dwarf(const ElfFile& file) {
    return !file.section_bytes(".debug_info").empty() || !file.section_bytes(".zdebug_info").empty();
}

std::shared_ptr<const ElfFile> find_debug_file(const ElfFile& file) {
    std::error_code error;
    const fs::path real_path = weakly_canonical(file.path(), error);
    const fs::path folder = real_path.parent_path();
    const std::string id = build_id(file);
    const Bytes link = file.section_bytes(".gnu_debuglink");
    const std::string_view link_name = string_at(link, 0, PATH_MAX);
    const auto checksum = record_at<std::uint32_t>(link, align_to_word(link_name.size() + 1));

    std::vector<fs::path> candidates;
    if (id.size() > 2) {
        const fs::path by_id = fs::path(".build-id") / id.substr(0, 2) / (id.substr(2) + ".debug");
        candidates = {folder / by_id, system_debug_folder / by_id, real_path.string() + ".debug"};
    }
    if (!link_name.empty()) {
        for (const fs::path& place : {folder, folder / ".debug", system_debug_folder / folder.relative_path()}) {
            candidates.push_back(place / link_name);
        }
    }
    for (const fs::path& path : candidates) {
        auto candidate = open_if_debug_file(path);
        if (!candidate) {
            continue;
        }
        if (id.empty() ? link_checksum(candidate->bytes()) == checksum : build_id(*candidate) == id) {
            return candidate;
        }
    }
    return nullptr;
}

std::shared_ptr<const ElfFile> find_symbol_file(const ElfFile& file) {
    auto separate = file.stripped() ? find_debug_file(file) : nullptr;
    return separate && !separate->stripped() ? separate : nullptr;
}

} // namespace emucov
