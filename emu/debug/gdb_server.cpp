#include "emu/debug/gdb_server.hpp"

#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace emucov {
namespace {

constexpr const char* ok = "OK";
constexpr const char* failed = "E01";
constexpr const char* unsupported = "";

std::optional<DebuggeeThread> find_thread(const Debuggee& guest, std::uint64_t id) {
    const std::vector<DebuggeeThread> threads = guest.debugged_threads();
    const auto found = std::ranges::find(threads, static_cast<int>(id), &DebuggeeThread::id);
    return found != threads.end() ? std::optional(*found) : std::nullopt;
}

std::string access_memory(GuestMemory& memory, PacketReader packet, char command) {
    const std::uint64_t address = packet.number();
    const std::uint64_t size = packet.number();
    if (command == 'm') {
        const std::string bytes = peek(memory, address, std::min<std::uint64_t>(size, Connection::max_packet_size / 2));
        return bytes.empty() ? failed : to_hex(bytes);
    }
    const std::string bytes = command == 'M' ? from_hex(packet.rest()) : std::string(packet.rest());
    return bytes.size() == size && poke(memory, address, bytes) ? ok : failed;
}

} // namespace

Resumption GdbServer::serve(Debuggee& guest, int signal, const std::string& reason) {
    selected_thread_ = stopped_thread_ = guest.debugged_threads().front().id;
    stop_reply_ = fmt::format("T{:02x}{}thread:{:x};", to_gdb_signal(signal), reason, stopped_thread_);
    if (std::exchange(awaits_stop_reply_, true)) {
        connection_.send(stop_reply_);
    }
    while (const std::optional<std::string> packet = connection_.receive()) {
        if (const std::optional<Resumption> resumption = parse_resumption(*packet)) {
            return *resumption;
        }
        connection_.send(answer(guest, PacketReader(*packet)));
        if (*packet == "QStartNoAckMode") {
            connection_.stop_acknowledging();
        }
    }
    return {Resumption::Action::Kill};
}

void GdbServer::report_exit(int status, int signal) {
    connection_.send(signal != 0 ? fmt::format("X{:02x}", to_gdb_signal(signal)) : fmt::format("W{:02x}", status));
}

std::optional<Resumption> GdbServer::parse_resumption(std::string_view packet) {
    if (packet == "k" || packet.starts_with("vKill") || packet.starts_with('D')) {
        if (packet != "k") {
            connection_.send(ok);
        }
        return Resumption{packet.starts_with('D') ? Resumption::Action::Detach : Resumption::Action::Kill};
    }
    if (packet.starts_with("vCont;")) {
        packet.remove_prefix(packet.find(';') + 1);
    } else if (packet.find_first_of("cCsS") != 0) {
        return std::nullopt;
    }
    // Each action is a letter, then a signal if the letter is a capital, and optionally a colon and a thread. All
    // threads resume whatever the actions say, because holding one back would change the schedule and the counts.
    Resumption resumption;
    for (const std::string_view action : split(packet, ';')) {
        PacketReader reader(action.substr(std::min<std::size_t>(1, action.size())));
        const auto signal = static_cast<int>(reader.number());
        const auto thread = static_cast<int>(reader.number());
        if (action.starts_with('C') || action.starts_with('S')) {
            resumption.signal = from_gdb_signal(signal);
        }
        if (action.starts_with('s') || action.starts_with('S')) {
            resumption.stepping_thread = thread != 0 ? thread : stopped_thread_;
        }
    }
    return resumption;
}

std::string GdbServer::answer(Debuggee& guest, PacketReader packet) {
    const char command = packet.rest().empty() ? '\0' : packet.rest().front();
    const PacketReader arguments(packet.rest().substr(command != '\0' ? 1 : 0));
    switch (command) {
    case '?':
        return stop_reply_;
    case 'g':
    case 'p':
    case 'P':
        return access_registers(guest, packet);
    case 'm':
    case 'M':
    case 'X':
        return access_memory(guest.debugged_machine().memory(), arguments, command);
    case 'H':
        if (const auto thread = packet.take("Hg") ? find_thread(guest, packet.number()) : std::nullopt) {
            selected_thread_ = thread->id;
        }
        return ok;
    case 'T':
        return find_thread(guest, PacketReader(arguments).number()) ? ok : failed;
    case 'Z':
    case 'z':
        return change_point(arguments, command == 'Z');
    default:
        return answer_query(guest, packet);
    }
}

std::string GdbServer::answer_query(Debuggee& guest, PacketReader packet) {
    if (packet.take("qSupported")) {
        follows_exec_ = packet.rest().find("exec-events+") != std::string_view::npos;
        return fmt::format(
            "PacketSize={:x};QStartNoAckMode+;QPassSignals+;vContSupported+;swbreak+;hwbreak+;exec-events+;"
            "qXfer:features:read+;qXfer:exec-file:read+{}",
            Connection::max_packet_size, guest.auxv().empty() ? "" : ";qXfer:auxv:read+");
    }
    if (packet.take("qXfer:")) {
        return answer_transfer(guest, packet);
    }
    if (packet.take("vFile:")) {
        return host_io_.answer(guest, packet);
    }
    if (packet.take("QPassSignals:")) {
        passed_signals_.clear();
        for (const std::string_view signal : split(packet.rest(), ';')) {
            passed_signals_.insert(from_gdb_signal(static_cast<int>(PacketReader(signal).number())));
        }
        return ok;
    }
    if (packet.take("qfThreadInfo")) {
        std::vector<DebuggeeThread> threads = guest.debugged_threads();
        std::ranges::sort(threads, {}, &DebuggeeThread::context);
        std::string list;
        for (const DebuggeeThread& thread : threads) {
            list += fmt::format("{}{:x}", list.empty() ? 'm' : ',', thread.id);
        }
        return list;
    }
    if (packet.take("qThreadExtraInfo,")) {
        const auto thread = find_thread(guest, packet.number());
        return thread ? to_hex(thread->name) : failed;
    }
    const std::pair<std::string_view, std::string> fixed_answers[] = {
        {"qsThreadInfo", "l"},   {"qC", fmt::format("QC{:x}", stopped_thread_)},
        {"qAttached", "0"},      {"vCont?", "vCont;c;C;s;S"},
        {"QStartNoAckMode", ok},
    };
    const auto* found = std::ranges::find(fixed_answers, packet.field(), [](const auto& entry) { return entry.first; });
    return found != std::end(fixed_answers) ? found->second : unsupported;
}

std::string GdbServer::answer_transfer(Debuggee& guest, PacketReader packet) {
    std::string object;
    if (packet.take("features:read:target.xml:")) {
        object = RegisterFile(guest.debugged_machine()).target_description(!guest.auxv().empty());
    } else if (packet.take("auxv:read::")) {
        object = guest.auxv();
    } else if (packet.take("exec-file:read:")) {
        packet.field();
        object = guest.program_path();
    } else {
        return unsupported;
    }
    object.erase(0, std::min<std::uint64_t>(packet.number(), object.size()));
    const std::uint64_t size = packet.number();
    return (size < object.size() ? 'm' : 'l') + object.substr(0, size);
}

std::string GdbServer::access_registers(Debuggee& guest, PacketReader packet) {
    Machine& machine = guest.debugged_machine();
    const DebuggeeThread current = guest.debugged_threads().front();
    const ThreadVisit visit(machine, current.context, find_thread(guest, selected_thread_).value_or(current).context);
    RegisterFile registers(machine);
    if (packet.take("P")) {
        const std::uint64_t number = packet.number();
        return registers.write(number, from_hex(packet.rest())) ? ok : failed;
    }
    if (packet.take("p")) {
        const std::uint64_t number = packet.number();
        return number < registers.count() ? to_hex(registers.read(number)) : failed;
    }
    std::string bytes;
    for (std::size_t number = 0; number < registers.count(); ++number) {
        bytes += registers.read(number);
    }
    return to_hex(bytes);
}

std::string GdbServer::change_point(PacketReader packet, bool inserts) {
    // Types 0 and 1 are software and hardware breakpoints, which are the same here. The others are watchpoints.
    constexpr Permissions watched_accesses[] = {no_permissions, no_permissions, may_write, may_read,
                                                may_read | may_write};
    const std::uint64_t type = packet.number();
    const std::uint64_t address = packet.number();
    if (type >= std::size(watched_accesses)) {
        return unsupported;
    }
    if (watched_accesses[type] == no_permissions) {
        if (inserts) {
            points_.breakpoints.insert(address);
        } else {
            points_.breakpoints.erase(address);
        }
        return ok;
    }
    const Watchpoint watchpoint{address, address + packet.number(), watched_accesses[type]};
    std::erase(points_.watchpoints, watchpoint);
    if (inserts) {
        points_.watchpoints.push_back(watchpoint);
    }
    return ok;
}

} // namespace emucov
