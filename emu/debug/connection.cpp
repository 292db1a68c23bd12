#include "emu/debug/connection.hpp"

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>
#include <numeric>

namespace emucov {
namespace {

constexpr char interrupt_byte = 3;
constexpr char escape_byte = '}';
constexpr char escape_mask = 0x20;

/// A copy with a high number, so that the guest's descriptors get the numbers that they get without a debugger.
int copy_out_of_the_way(int descriptor) {
    constexpr int margin = 32;
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, std::max(std::min(getdtablesize(), 1024) - margin, 3));
    if (copy < 0) {
        fail("cannot keep a descriptor for GDB: {}", std::strerror(errno));
    }
    return copy;
}

int accept_gdb(const std::string& port_text) {
    std::uint16_t port = 0;
    const char* const text_end = port_text.data() + port_text.size();
    if (const auto [end, error] = std::from_chars(port_text.data(), text_end, port);
        error != std::errc{} || end != text_end) {
        fail("--gdb takes a port number or 'stdio', not '{}'", printable(port_text));
    }
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int yes = 1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (bind(listener, generic, size) != 0 || listen(listener, 1) != 0 || getsockname(listener, generic, &size) != 0) {
        fail("cannot listen for GDB on port {}: {}", port, std::strerror(errno));
    }
    say(fmt::format("waiting for GDB: target remote 127.0.0.1:{}", ntohs(address.sin_port)));
    const int connection = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (connection < 0) {
        fail("cannot accept GDB's connection: {}", std::strerror(errno));
    }
    close(listener);
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    return connection;
}

std::string checksum(std::string_view bytes) {
    return fmt::format("{:02x}", std::accumulate(bytes.begin(), bytes.end(), 0U) & 0xff);
}

std::string unescape(std::string_view bytes) {
    std::string data;
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        const bool is_escape = bytes[index] == escape_byte && index + 1 < bytes.size();
        data += is_escape ? static_cast<char>(bytes[++index] ^ escape_mask) : bytes[index];
    }
    return data;
}

} // namespace

Connection::Connection(const std::string& address) {
    if (address == "stdio") {
        input_ = copy_out_of_the_way(STDIN_FILENO);
        output_ = copy_out_of_the_way(STDOUT_FILENO);
        const int nothing = open("/dev/null", O_RDONLY);
        dup2(nothing, STDIN_FILENO);
        close(nothing);
        dup2(STDERR_FILENO, STDOUT_FILENO);
    } else {
        const int connection = accept_gdb(address);
        input_ = copy_out_of_the_way(connection);
        output_ = copy_out_of_the_way(connection);
        close(connection);
    }
}

Connection::~Connection() {
    close(input_);
    close(output_);
}

bool Connection::read_more() {
    std::array<char, 4096> buffer;
    ssize_t count = 0;
    while ((count = read(input_, buffer.data(), buffer.size())) < 0 && errno == EINTR) {
    }
    received_.append(buffer.data(), std::max<ssize_t>(count, 0));
    return count > 0;
}

void Connection::write(std::string_view bytes) const {
    // If GDB has gone, the next read says so. SIGPIPE would be taken for the guest's.
    while (!bytes.empty()) {
        const ssize_t count = ::send(output_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) {
            std::ignore = errno == ENOTSOCK && write_all(output_, bytes);
            return;
        }
        bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
}

std::optional<std::string> Connection::receive() {
    while (true) {
        received_.erase(0, received_.find('$'));
        const std::size_t end = received_.find('#');
        if (end == std::string::npos || received_.size() < end + 3) {
            if (received_.size() > 2 * max_packet_size || !read_more()) {
                return std::nullopt;
            }
            continue;
        }
        const std::string bytes = received_.substr(1, end - 1);
        const bool is_intact = strncasecmp(&received_[end + 1], checksum(bytes).c_str(), 2) == 0;
        received_.erase(0, end + 3);
        if (acknowledges_) {
            write(is_intact ? "+" : "-");
        }
        if (is_intact) {
            return unescape(bytes);
        }
    }
}

void Connection::send(std::string_view data) {
    std::string bytes;
    for (const char byte : data) {
        if (std::string_view("$#}*").find(byte) != std::string_view::npos) {
            bytes += {escape_byte, static_cast<char>(byte ^ escape_mask)};
        } else {
            bytes += byte;
        }
    }
    write(fmt::format("${}#{}", bytes, checksum(bytes)));
}

bool Connection::interrupt_requested() {
    if (pollfd entry{input_, POLLIN, 0}; poll(&entry, 1, 0) > 0 && !read_more()) {
        return true;
    }
    return std::exchange(received_, {}).find(interrupt_byte) != std::string::npos;
}

} // namespace emucov
