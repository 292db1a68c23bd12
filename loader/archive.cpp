// Static libraries in the GNU format of ar(5). Each member has a text header and is padded to an even size. The members
// "/" and "/SYM64/" index the symbols, and "//" holds the names that are too long for a header, which refers to them as
// "/OFFSET". A thin archive, which libelf cannot read, stores only the headers of its objects.

#include "loader/archive.hpp"

#include "loader/elf_bytes.hpp"
#include "loader/mapped_file.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <ar.h>

#include <charconv>
#include <climits>
#include <optional>

namespace emucov {
namespace {

constexpr std::string_view thin_magic = "!<thin>\n";

std::optional<std::uint64_t> number_in(std::string_view field) {
    std::uint64_t number = 0;
    return std::from_chars(field.begin(), field.end(), number).ec == std::errc() ? std::optional(number) : std::nullopt;
}

} // namespace

bool is_archive(Bytes file) {
    return as_text(file).starts_with(ARMAG) || as_text(file).starts_with(thin_magic);
}

void for_each_member(const std::filesystem::path& path, Bytes archive,
                     const std::function<void(const std::filesystem::path&, Bytes)>& visit) {
    const bool is_thin = as_text(archive).starts_with(thin_magic);
    std::string_view long_names;
    for (std::uint64_t offset = SARMAG; offset < archive.size();) {
        const auto header = record_at<ar_hdr>(archive, offset);
        std::string_view name(header.ar_name, sizeof header.ar_name);
        const std::optional<std::uint64_t> size = number_in({header.ar_size, sizeof header.ar_size});
        const bool is_long = name.starts_with('/') && number_in(name.substr(1));
        const std::uint64_t name_offset = is_long ? number_in(name.substr(1)).value_or(0) : 0;
        const bool is_index = name.starts_with('/') && !is_long;
        const std::uint64_t stored = is_thin && !is_index ? 0 : size.value_or(0);
        if (!size || std::string_view(header.ar_fmag, sizeof header.ar_fmag) != ARFMAG ||
            !fits(archive, offset + sizeof header, stored) || name_offset > long_names.size()) {
            fail(Status::NotLoadable, "{}: is damaged or truncated at byte {}", printable(path.string()),
                 with_commas(offset));
        }
        const Bytes content = archive.subspan(offset + sizeof header, stored);
        offset += sizeof header + stored + stored % 2;
        if (is_index) {
            long_names = name.starts_with("//") ? as_text(content) : long_names;
            continue;
        }
        name = is_long ? long_names.substr(name_offset, PATH_MAX) : name;
        name = name.substr(0, is_long ? name.find("/\n") : name.find_first_of("/ "));
        if (is_thin) {
            const std::filesystem::path member = (path.parent_path() / name).lexically_normal();
            visit(member, MappedFile(member).bytes());
        } else {
            visit(fmt::format("{}({})", path.native(), name.substr(name.rfind('/') + 1)), content);
        }
    }
}

std::filesystem::path containing_file(const std::filesystem::path& path) {
    std::error_code error;
    const std::string& text = path.native();
    return text.ends_with(')') && !exists(path, error) ? std::filesystem::path(text.substr(0, text.rfind('('))) : path;
}

} // namespace emucov
