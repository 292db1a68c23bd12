#pragma once

#include "emu/linux/address_space.hpp"
#include "emu/linux/call.hpp"
#include "emu/linux/clock.hpp"
#include "emu/linux/descriptors.hpp"
#include "emu/linux/dispatch.hpp"
#include "emu/linux/host_state.hpp"
#include "emu/linux/program.hpp"
#include "emu/linux/run.hpp"
#include "emu/linux/scheduler.hpp"
#include "emu/linux/signals.hpp"
#include "emu/linux/timers.hpp"
#include "emu/linux/vfork.hpp"
#include "emu/machine/session.hpp"

#include <memory>
#include <optional>
#include <string>

namespace emucov::kernel {

/// A guest process, which is also the host's process: it has the same id, descriptors, children and permissions. Its
/// threads, signals, timers and address space are emulated. One exists at a time.
class Process {
public:
    Process(Session& run_session, const LinuxOptions& linux_options, Program program);

    /// Runs to the end and saves the profile.
    Outcome run();

    /// Makes a call as the current thread, without running any code. If it blocks it is abandoned. For fuzzing.
    Result try_call(std::uint64_t number, const Call::Arguments& arguments);

    Session& session;
    const LinuxOptions& options;
    Clock clock;
    HostState host_state;
    Descriptors descriptors;
    Signals signals;
    Timers timers;
    SharedMemoryLock shared_memory_lock;
    /// In a child of `vfork`, until it execs or ends.
    std::unique_ptr<VforkLink> vfork_parent;
    /// The program that the user started, which is followed across exec even if the host could run it.
    const std::shared_ptr<const ElfFile> first_program;
    /// Whether another process may be behind its pipes and sockets.
    bool has_peers = false;

    [[nodiscard]] const Program& program() const { return image_->program; }
    [[nodiscard]] const LinuxAbi& abi() const { return image_->abi; }
    [[nodiscard]] Machine& machine() const { return *image_->machine; }
    [[nodiscard]] AddressSpace& space() const { return image_->space; }
    [[nodiscard]] Scheduler& scheduler() const { return image_->scheduler; }
    [[nodiscard]] const std::string& auxiliary_vector() const { return image_->auxiliary_vector; }

    /// The host's path for one that the guest names, by way of the sysroot and /proc/self.
    [[nodiscard]] std::string host_path(const std::string& path, bool follow_links) const;
    /// Whether a call may wait in the host's kernel, because nothing else in the process would be kept waiting.
    [[nodiscard]] bool may_block_host() const;

    /// Ends the current thread's call with this result.
    void finish_call(Result result);
    /// Traces the current call now, because the host will not return from it.
    void trace_final_call() { image_->dispatcher.trace_result(*scheduler().current().call, no_result); }
    /// Replaces the program when the current call has returned.
    void replace_program(Program program);
    /// Writes the counts so far, unless that has been done.
    void save_profile();
    /// Starts a new profile: in a forked child, or after an exec that failed late.
    void restart_profile();

    [[nodiscard]] bool has_ended() const { return outcome_.has_value(); }
    void end(Outcome outcome);
    /// Ends as this signal's default action does, and explains a crash.
    void die(const SignalInfo& info);

private:
    /// What an exec replaces.
    struct Image {
        Image(Process& process, Program started);

        Program program;
        std::unique_ptr<Machine> machine;
        const LinuxAbi& abi;
        AddressSpace space;
        Scheduler scheduler;
        Dispatcher dispatcher;
        std::string auxiliary_vector;
    };

    void load(Program program);
    void exec();
    void step();
    void run_thread(Thread& thread);
    void handle(const Stop& stop);
    void perform_call(Thread& thread);
    void wait_for_work();
    [[nodiscard]] bool waits_for_outside() const;
    void check_limits();
    void make_room_for_own_files();
    [[nodiscard]] std::uint64_t position(const Thread& thread) const;
    [[nodiscard]] std::string describe_threads();

    std::unique_ptr<Image> image_;
    std::optional<Program> next_program_;
    std::optional<Outcome> outcome_;
    bool profile_saved_ = false;
    /// Under `--deterministic`: a time that is being waited for in earnest, and the host's time when it is up.
    std::optional<std::pair<Nanoseconds, Nanoseconds>> real_wait_;
};

} // namespace emucov::kernel
