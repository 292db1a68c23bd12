// Finds and reads a board file and the files that it names.

#include "emu/board/board_file.hpp"
#include "emu/board/embedded_files.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/ranges.h>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace emucov {
namespace {

namespace fs = std::filesystem;

constexpr unsigned most_bases = 8;

std::string embedded_name(const std::string& file) {
    return "boards/" + file;
}

std::vector<std::string> built_in_names() {
    std::vector<std::string> names;
    for (const auto& [name, text] : embedded_board_files()) {
        if (name.ends_with(".toml")) {
            names.push_back(fs::path(name).stem());
        }
    }
    return names;
}

NamedText read_embedded(const std::string& file) {
    return {"(built in) " + file, std::string(embedded_board_files().at(embedded_name(file)))};
}

/// `prefix` starts the message if the file cannot be read, and `advice` ends it.
NamedText read_text(const fs::path& path, std::size_t largest, const std::string& prefix, const std::string& advice) {
    NamedText result{printable(path.string())};
    std::ifstream file(path, std::ios::binary);
    std::array<char, 1 << 16> piece;
    while (file && result.text.size() <= largest) {
        result.text.append(piece.data(), file.read(piece.data(), piece.size()).gcount());
    }
    if (!file && !file.eof()) {
        fail("{}cannot read {}: {}{}", prefix, result.name, std::strerror(errno), advice);
    }
    if (result.text.size() > largest) {
        fail("{}: such a file may have at most {} bytes", result.name, with_commas(largest));
    }
    if (const std::size_t zero = result.text.find('\0'); zero != std::string::npos) {
        fail("{}:{}: this is not UTF-8 text; if it is UTF-16, save it as UTF-8", result.name,
             std::count(result.text.data(), result.text.data() + zero, '\n') + 1);
    }
    if (constexpr std::string_view byte_order_mark = "\xef\xbb\xbf"; result.text.starts_with(byte_order_mark)) {
        result.text.erase(0, byte_order_mark.size());
    }
    return result;
}

bool is_built_in(const fs::path& folder, const std::string& name) {
    std::error_code missing;
    return embedded_board_files().contains(embedded_name(name + ".toml")) &&
           !fs::is_regular_file(folder / name, missing);
}

Board load(const fs::path& folder, const std::string& name, const std::string& prefix, unsigned depth) {
    if (depth > most_bases) {
        fail("{}'base' leads round in a circle, or through more than {} files", prefix, most_bases);
    }
    const bool built_in = is_built_in(folder, name);
    const fs::path path = folder / name;
    const std::string advice =
        path.has_extension() ? "" : fmt::format("; the built-in boards are {}", fmt::join(built_in_names(), ", "));
    const NamedText file =
        built_in ? read_embedded(name + ".toml") : read_text(path, largest_board_file, prefix, advice);
    const BoardIncludes includes{
        .base = [&](const std::string& base,
                    const std::string& origin) { return load(path.parent_path(), base, origin + ": ", depth + 1); },
        .file =
            [&](const std::string& other, const std::string& origin, std::size_t largest) {
                return built_in ? read_embedded(other)
                                : read_text(path.parent_path() / other, largest, origin + ": ", "");
            }};
    return parse_board(file.text, file.name, includes);
}

} // namespace

Board load_board(const std::string& name) {
    return load({}, name, "", 0);
}

bool is_built_in_board(const std::string& name) {
    return is_built_in({}, name);
}

} // namespace emucov
