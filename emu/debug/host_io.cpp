#include "emu/debug/host_io.hpp"

#include "emu/debug/connection.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

namespace emucov {
namespace {

constexpr std::string_view not_found = "F-1,2";
constexpr std::string_view bad_descriptor = "F-1,9";
constexpr std::string_view read_only = "F-1,1e";

std::string with_bytes(const std::string& bytes) {
    return fmt::format("F{:x};{}", bytes.size(), bytes);
}

/// The protocol's `struct stat`, which is big-endian. GDB uses only the mode and the size.
std::string status_of(const std::string& path) {
    std::error_code ignored;
    const std::uint64_t size = std::filesystem::file_size(path, ignored);
    return from_hex(fmt::format("{:016x}{:08x}{:032x}{:016x}{:056x}", 0, S_IFREG | S_IRUSR, 0, size, 0));
}

} // namespace

std::string HostIo::answer(const Debuggee& guest, PacketReader packet) {
    const std::string_view operation = packet.field();
    if (operation == "setfs" || operation == "close") {
        return "F0";
    }
    if (operation == "open") {
        const std::string path = guest.find_file(from_hex(packet.field()));
        if (packet.number() != 0) {
            return std::string(read_only);
        }
        // The host's /proc describes emucov.
        if (std::error_code ignored; path.starts_with("/proc/") || !std::filesystem::is_regular_file(path, ignored)) {
            return std::string(not_found);
        }
        paths_.push_back(path);
        return fmt::format("F{:x}", paths_.size() - 1);
    }
    if (operation != "pread" && operation != "fstat") {
        return "";
    }
    const std::uint64_t descriptor = packet.number();
    if (descriptor >= paths_.size()) {
        return std::string(bad_descriptor);
    }
    if (operation == "fstat") {
        return with_bytes(status_of(paths_[descriptor]));
    }
    std::string bytes(std::min<std::uint64_t>(packet.number(), Connection::max_packet_size / 2), '\0');
    std::ifstream file(paths_[descriptor], std::ios::binary);
    file.seekg(static_cast<std::streamoff>(packet.number())).read(bytes.data(), std::ssize(bytes));
    bytes.resize(file.gcount());
    return with_bytes(bytes);
}

} // namespace emucov
