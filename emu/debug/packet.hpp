#pragma once

// The encodings within a packet of GDB's remote protocol. Numbers and most bytes are hexadecimal.

#include <cstdint>
#include <string>
#include <string_view>

namespace emucov {

std::string to_hex(std::string_view bytes);
std::string from_hex(std::string_view digits);

/// Takes a packet apart from left to right. Missing fields are empty or zero.
class PacketReader {
public:
    explicit PacketReader(std::string_view data) : rest_(data) {}

    /// Skips the text if it comes next.
    bool take(std::string_view text);
    /// The next field, up to a comma, a colon or an equals sign, which is skipped.
    std::string_view field();
    std::uint64_t number();
    [[nodiscard]] std::string_view rest() const { return rest_; }

private:
    std::string_view rest_;
};

/// The protocol has its own numbers for signals. These convert to and from Linux's, and keep 0.
int to_gdb_signal(int number);
int from_gdb_signal(int number);

} // namespace emucov
