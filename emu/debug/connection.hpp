#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace emucov {

/// The packet layer of GDB's remote serial protocol. A packet is `$DATA#CC`, where CC is a checksum, and the receiver
/// acknowledges it with `+` until both sides agree not to. The single byte 3 asks a running guest to stop.
class Connection {
public:
    static constexpr std::size_t max_packet_size = 0x10000;

    /// `address` is "stdio", or a TCP port on the loopback interface, where 0 asks for any free one. This waits for GDB
    /// to connect. With "stdio", the guest's input becomes empty and its output goes to standard error.
    explicit Connection(const std::string& address);
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection();

    /// Waits for a packet, and returns its data with escapes undone. Returns nothing when GDB has gone.
    std::optional<std::string> receive();
    void send(std::string_view data);
    void stop_acknowledging() { acknowledges_ = false; }
    /// Whether GDB has asked for a stop, or has gone. This does not wait.
    bool interrupt_requested();

private:
    bool read_more();
    void write(std::string_view bytes) const;

    int input_ = -1;
    int output_ = -1;
    std::string received_;
    bool acknowledges_ = true;
};

} // namespace emucov
