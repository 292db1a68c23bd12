#pragma once

#include "emu/debug/connection.hpp"
#include "emu/debug/host_io.hpp"
#include "emu/debug/inspection.hpp"

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace emucov {

/// What GDB wants a stopped guest to do next.
struct Resumption {
    enum class Action : std::uint8_t { Continue, Detach, Kill };

    Action action = Action::Continue;
    std::optional<int> stepping_thread; ///< The thread that is to stop again after one instruction.
    int signal = 0;                     ///< The signal to deliver to the thread that stopped, or 0.
};

/// The breakpoints and watchpoints that GDB has set.
struct DebugPoints {
    std::set<std::uint64_t> breakpoints;
    std::vector<Watchpoint> watchpoints;
};

/// Answers GDB's requests while the guest is stopped. It implements the all-stop mode of the protocol in the appendix
/// "GDB Remote Serial Protocol" of GDB's manual.
class GdbServer {
public:
    explicit GdbServer(const std::string& address) : connection_(address) {}

    /// Tells GDB that the current thread has stopped, and serves it until it resumes the guest. `reason` is empty, or
    /// a field of a stop reply such as "swbreak:;".
    Resumption serve(Debuggee& guest, int signal, const std::string& reason);
    /// Tells GDB that the guest has ended, by a signal if that is not 0.
    void report_exit(int status, int signal);

    [[nodiscard]] bool interrupt_requested() { return connection_.interrupt_requested(); }
    [[nodiscard]] const DebugPoints& points() const { return points_; }
    /// Forgets the breakpoints and watchpoints, as an exec does.
    void clear_points() { points_ = {}; }
    /// Whether GDB has asked not to be told of this signal.
    [[nodiscard]] bool passes(int signal) const { return passed_signals_.contains(signal); }
    [[nodiscard]] bool follows_exec() const { return follows_exec_; }

private:
    std::optional<Resumption> parse_resumption(std::string_view packet);
    std::string answer(Debuggee& guest, PacketReader packet);
    std::string answer_query(Debuggee& guest, PacketReader packet);
    std::string answer_transfer(Debuggee& guest, PacketReader packet);
    std::string access_registers(Debuggee& guest, PacketReader packet);
    std::string change_point(PacketReader packet, bool inserts);

    Connection connection_;
    HostIo host_io_;
    DebugPoints points_;
    std::set<int> passed_signals_;
    std::string stop_reply_;
    int stopped_thread_ = 0;
    int selected_thread_ = 0;
    bool awaits_stop_reply_ = false;
    bool follows_exec_ = false;
};

} // namespace emucov
