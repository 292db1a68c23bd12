#include "support/text.hpp"

#include <fmt/format.h>

namespace emucov {

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    pieces.push_back(text);
    return pieces;
}

std::string printable(std::string_view text) {
    constexpr unsigned char delete_character = 0x7f;
    // Terminals also obey U+0080 to U+009F, which UTF-8 writes as C2 80 to C2 9F.
    constexpr unsigned char c1_lead = 0xc2;
    constexpr unsigned char c1_first = 0x80;
    constexpr unsigned char c1_last = 0x9f;

    std::string result;
    result.reserve(text.size());
    for (std::size_t index = 0; index < text.size(); ++index) {
        const auto byte = static_cast<unsigned char>(text[index]);
        const auto next = static_cast<unsigned char>(index + 1 < text.size() ? text[index + 1] : '\0');
        if (byte < ' ' || byte == delete_character) {
            result += fmt::format("\\x{:02x}", byte);
        } else if (byte == c1_lead && next >= c1_first && next <= c1_last) {
            result += fmt::format("\\x{:02x}\\x{:02x}", byte, next);
            ++index;
        } else {
            result += text[index];
        }
    }
    return result;
}

std::string with_commas(std::uint64_t number) {
    return fmt::format("{}", fmt::group_digits(number));
}

std::string_view version() {
    return EMUCOV_VERSION;
}

} // namespace emucov
