#include "emu/debug/packet.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

namespace emucov {
namespace {

constexpr int last_signal = 64;
/// GDB's numbers for Linux's signals 0 to 32, from its `gdb/signals.def`.
constexpr std::array gdb_signals = {0,  1,  2,  3,  4,  5,  6,  10, 8,  9,  30, 11, 31, 13, 14, 15, 143,
                                    20, 19, 17, 18, 21, 22, 16, 24, 25, 26, 27, 28, 23, 32, 12, 77};

std::uint64_t parse_hex(std::string_view digits) {
    std::uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
    return value;
}

} // namespace

std::string to_hex(std::string_view bytes) {
    return fmt::format("{:02x}",
                       fmt::join(std::span(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()), ""));
}

std::string from_hex(std::string_view digits) {
    std::string bytes;
    for (; digits.size() >= 2; digits.remove_prefix(2)) {
        bytes += static_cast<char>(parse_hex(digits.substr(0, 2)));
    }
    return bytes;
}

bool PacketReader::take(std::string_view text) {
    const bool found = rest_.starts_with(text);
    rest_.remove_prefix(found ? text.size() : 0);
    return found;
}

std::string_view PacketReader::field() {
    const std::string_view text = rest_.substr(0, rest_.find_first_of(",:="));
    rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
    return text;
}

std::uint64_t PacketReader::number() {
    return parse_hex(field());
}

int to_gdb_signal(int number) {
    constexpr int gdb_signal_33 = 45;
    constexpr int gdb_signal_64 = 78;
    if (number < std::ssize(gdb_signals)) {
        return gdb_signals[number];
    }
    return number == last_signal ? gdb_signal_64 : gdb_signal_33 + (number - 33);
}

int from_gdb_signal(int number) {
    for (int signal = 1; signal <= last_signal; ++signal) {
        if (to_gdb_signal(signal) == number) {
            return signal;
        }
    }
    return 0;
}

} // namespace emucov
