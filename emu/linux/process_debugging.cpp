// The part of Process that serves GDB and writes core files.

#include "emu/debug/core_file.hpp"
#include "emu/debug/debugger.hpp"
#include "emu/linux/process.hpp"

namespace emucov::kernel {

std::vector<DebuggeeThread> Process::debugged_threads() const {
    const Thread& current = scheduler.current();
    std::vector<DebuggeeThread> threads = {{current.id, current.context, current.name}};
    for (const auto& [serial, thread] : scheduler.threads()) {
        if (&thread != &current && !thread.exited) {
            threads.push_back({thread.id, thread.context, thread.name});
        }
    }
    return threads;
}

void Process::send_signal(int number) {
    signal_from_debugger_ = number;
    signals.send({.number = number, .code = SI_USER}, &scheduler.current());
}

std::optional<SignalInfo> Process::show_to_debugger(SignalInfo info) {
    if (debugger_ == nullptr || info.number == SIGKILL || std::exchange(signal_from_debugger_, 0) == info.number) {
        return info;
    }
    const int number = debugger_->report_signal(info.number);
    end_if_debugger_killed();
    if (number == 0) {
        return std::nullopt;
    }
    return number == info.number ? info : SignalInfo{.number = number, .code = SI_USER};
}

void Process::end_if_debugger_killed() {
    if (debugger_ != nullptr && debugger_->killed()) {
        die({.number = SIGKILL});
    }
}

std::string Process::dump_core(int signal) {
    if (!options.debug.core_file) {
        return "";
    }
    std::filesystem::path path = *options.debug.core_file;
    if (session.in_child()) {
        path += fmt::format(".{}", getpid());
    }
    return "\n" + try_to_write_core_file(path, machine(), core_notes(*this, signal));
}

} // namespace emucov::kernel
