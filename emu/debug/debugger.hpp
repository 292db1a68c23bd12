#pragma once

// Running a guest under GDB without changing what it does.
//
// An environment switches threads and takes interrupts only between translation blocks. A breakpoint or a single step
// splits a block, and so adds a boundary that a plain run does not have. If the environment saw that boundary, it could
// end a time slice or take an interrupt a few instructions early, and the counts would differ. So Debugger::run keeps
// such stops to itself, and returns only where Machine::run would have been able to without a debugger.

#include "emu/debug/gdb_server.hpp"

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace emucov {

class Debugger {
public:
    /// Waits for GDB to connect to this address. See Connection.
    explicit Debugger(const std::string& address) : server_(std::in_place, address) {}

    /// Lets GDB see a program before its first instruction: the first program, or the one after an exec.
    void start(Debuggee& guest);
    /// Takes the place of Machine::run.
    Stop run(std::uint64_t budget);
    /// Stops the guest if GDB has asked for that. Call it often, also while the guest waits.
    void poll();
    /// Stops the guest because of a signal or a fault, and returns the signal that GDB wants delivered, or 0.
    int report_signal(int number);
    void report_exit(int status, int signal);
    /// Lets the guest run on by itself, as the child of a fork must.
    void detach();

    /// Whether GDB has killed the guest, or has gone without detaching. The environment must then end the run.
    [[nodiscard]] bool killed() const { return killed_; }

private:
    int stop(int signal, const std::string& reason = "");
    void stop_for_trap(const std::string& reason = "");
    [[nodiscard]] bool is_stepping() const;
    void apply(const DebugPoints& points);
    [[nodiscard]] std::string watchpoint_reason(const Stop& stop) const;
    Stop advance(std::uint64_t budget);
    void report_progress();

    std::optional<GdbServer> server_;
    Debuggee* guest_ = nullptr;
    DebugPoints applied_; ///< What has been added to the machine.
    bool watchpoints_trap_early_ = false;
    /// The reason to give for a watchpoint whose instruction must finish before GDB is told.
    std::optional<std::string> pending_watchpoint_;
    std::optional<int> stepping_thread_;
    std::optional<std::uint64_t> step_start_; ///< Its PC, if it was the current thread when the step was asked for.
    bool has_stepped_ = false;
    /// The instruction count and PC at the last stop. Resuming from there does not report a breakpoint at that PC.
    std::pair<std::uint64_t, std::uint64_t> last_stop_;
    std::chrono::steady_clock::time_point next_poll_;
    bool killed_ = false;
};

} // namespace emucov
