#include "report/model/source_text.hpp"

#include "support/error.hpp"
#include "support/files.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace emucov {

std::string valid_utf8(std::string_view text) {
    if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) {
        return std::string(text);
    }
    using nlohmann::json;
    return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace)).get<std::string>();
}

std::vector<std::string> read_source_lines(const SourceFile& file) {
    if (!file.found) {
        return {};
    }
    std::string content;
    try {
        content = read_file(file.path);
    } catch (const Error&) {
        return {};
    }
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    std::string_view rest = content;
    if (rest.starts_with(byte_order_mark)) {
        rest.remove_prefix(byte_order_mark.size());
    }
    // GCC and Clang end a line at LF, at CRLF and at a lone CR.
    std::vector<std::string> lines;
    while (!rest.empty()) {
        const auto end = std::ranges::find_if(rest, [](char each) { return each == '\n' || each == '\r'; });
        const std::size_t length = end - rest.begin();
        lines.push_back(valid_utf8(rest.substr(0, length)));
        rest.remove_prefix(length);
        rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest.size()));
    }
    return lines;
}

} // namespace emucov
