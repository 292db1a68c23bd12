#include "emu/linux/process.hpp"

#include "emu/linux/proc_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <fstream>

namespace emucov::kernel {
namespace {

/// Under `--deterministic`, so that a loop that watches the clock ends about as soon as it does on Linux.
constexpr Nanoseconds system_call_time = microsecond;
constexpr std::size_t most_threads_described = 32;

std::optional<Nanoseconds> earlier(std::optional<Nanoseconds> left, std::optional<Nanoseconds> right) {
    return left && (!right || *left < *right) ? left : right;
}

/// Whether a child of this process, or one of theirs, is running or waiting for a disk.
bool has_busy_descendant(int process) {
    std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", process));
    for (int child = 0; children >> child;) {
        std::string status;
        std::getline(std::ifstream(fmt::format("/proc/{}/stat", child)), status, '\0');
        const std::string_view state = std::string_view(status).substr(status.rfind(')') + 1);
        if (state.starts_with(" R") || state.starts_with(" D") || has_busy_descendant(child)) {
            return true;
        }
    }
    return false;
}

std::string describe_access(const SignalInfo& info, const Process& process) {
    if (info.fault_access == no_permissions) {
        return "";
    }
    const std::uint64_t address = *info.fault_address;
    if (info.number == SIGBUS) {
        return fmt::format(" (access to {:#x}, past the end of a mapped file)", address);
    }
    const char* verb = "read";
    if (info.fault_access != may_read) {
        verb = info.fault_access == may_write ? "write to" : "execute";
    }
    return fmt::format(" (cannot {} {:#x}{})", verb, address,
                       process.space().is_just_below_stack(address) ? ": stack overflow" : "");
}

} // namespace

Process::Image::Image(Process& process, Program started)
    : program(std::move(started)), machine(process.session.make_machine(*program.file, true)),
      abi(machine->target().linux_abi), space(*machine, abi, process.host_state), scheduler(*machine, process.clock),
      dispatcher(abi, process.options.strace) {}

Process::Process(Session& run_session, const LinuxOptions& linux_options, Program program)
    : session(run_session), options(linux_options), clock(session.options().deterministic), descriptors(*this),
      signals(*this), timers(*this), first_program(program.file) {
    load(std::move(program));
    scheduler().current().mask = signals.host.inherited_mask();
}

void Process::load(Program program) {
    HostSignals::guard(nullptr);
    image_.reset();
    image_ = std::make_unique<Image>(*this, std::move(program));
    profile_saved_ = false;
    HostSignals::guard(&machine());
    image_->auxiliary_vector = start_program(*this);
    machine().memory().let_host_enforce_permissions();
    scheduler().current().name =
        std::filesystem::path(image_->program.given_path).filename().string().substr(0, Thread::longest_name);
}

Outcome Process::run() {
    try {
        while (!has_ended()) {
            step();
        }
    } catch (const Error& error) {
        outcome_ = Outcome::of(error.status(), error.what());
    } catch (const std::exception& error) {
        outcome_ = Outcome::of(Status::Failed, error.what());
    }
    if (image_) {
        make_room_for_own_files();
        save_profile();
    }
    vfork_parent.reset();
    host_state.restore_directory();
    descriptors.restore_standard_output();
    return *outcome_;
}

void Process::step() {
    signals.collect();
    if (scheduler().turn_left() == 0) {
        timers.expire();
        if (descriptors.any_emulated()) {
            descriptors.show_signals(signals.pending(scheduler().current()));
        }
        if (!scheduler().next_turn()) {
            wait_for_work();
            check_limits();
            return;
        }
    }
    Thread& thread = scheduler().current();
    if (!thread.call) {
        run_thread(thread);
    }
    if (thread.call && !has_ended()) {
        perform_call(thread);
    }
    if (next_program_) {
        exec();
    }
    check_limits();
}

void Process::run_thread(Thread& thread) {
    if (signals.pending(thread) != 0) {
        signals.deliver();
        if (has_ended()) {
            return;
        }
    }
    const std::uint64_t before = machine().clock();
    const bool locked = space().shares_writable_memory() && shared_memory_lock.acquire();
    const Stop stop = machine().run(session.budget(machine(), scheduler().turn_left()));
    if (locked) {
        shared_memory_lock.release();
    }
    clock.work(static_cast<Nanoseconds>(machine().clock() - before));
    handle(stop);
    if (const auto address = HostSignals::take_bus_error()) {
        if (thread.call) {
            machine().set_pc(stop.instruction);
            thread.call.reset();
        }
        signals.force({.number = SIGBUS, .code = BUS_ADRERR, .fault_address = address, .fault_access = may_read});
    }
}

void Process::handle(const Stop& stop) {
    const auto raise = [&](int number, int code) {
        signals.force({.number = number, .code = code, .fault_address = stop.instruction});
    };
    switch (stop.reason) {
    case Stop::Reason::Paused:
    case Stop::Reason::Watched:
        break;
    case Stop::Reason::SystemCall: {
        const Registers& registers = machine().registers();
        Call::Arguments arguments{};
        std::ranges::transform(abi().argument_registers, arguments.begin(), [&](int id) { return registers.read(id); });
        Thread& thread = scheduler().current();
        thread.call.emplace(*this, thread, registers.read(abi().number_register), arguments);
        thread.call->instruction = stop.instruction;
        clock.work(system_call_time);
        scheduler().charge_system_call();
        break;
    }
    case Stop::Reason::WaitForInterrupt:
    case Stop::Reason::Yield:
        scheduler().end_turn();
        break;
    case Stop::Reason::Breakpoint:
        if (signals.action(SIGTRAP).is_handled() && abi().breakpoint_advance != 0) {
            machine().set_pc(stop.instruction + abi().breakpoint_advance);
        }
        raise(SIGTRAP, TRAP_BRKPT);
        break;
    case Stop::Reason::MemoryFault:
        signals.force({.number = SIGSEGV,
                       .code = machine().memory().region_at(stop.address) != nullptr ? SEGV_ACCERR : SEGV_MAPERR,
                       .fault_address = stop.address,
                       .fault_access = stop.access});
        break;
    case Stop::Reason::Privileged:
    case Stop::Reason::ExceptionReturn:
    case Stop::Reason::StackLimit:
        signals.force({.number = SIGSEGV, .code = SI_KERNEL, .fault_address = 0});
        break;
    case Stop::Reason::Misaligned:
        raise(SIGBUS, BUS_ADRALN);
        break;
    case Stop::Reason::DivideError:
        raise(SIGFPE, FPE_INTDIV);
        break;
    case Stop::Reason::Undefined:
    case Stop::Reason::NoCoprocessor:
        raise(SIGILL, ILL_ILLOPC);
        break;
    case Stop::Reason::Unsupported:
        make_room_for_own_files();
        end(Outcome::of(Status::Failed, machine().refuse(stop)));
        break;
    }
}

void Process::perform_call(Thread& thread) {
    timers.expire();
    if (descriptors.any_emulated()) {
        descriptors.show_signals(signals.pending(thread));
    }
    Result result = image_->dispatcher.perform(*thread.call);
    if (HostSignals::take_bus_error() && result != no_result) {
        result = -EFAULT;
    }
    signals.collect();
    if (result != blocked) {
        finish_call(result);
        return;
    }
    signals.deliver();
    if (thread.call && !has_ended()) {
        thread.call->repeated = true;
        scheduler().suspend_current();
        if ((signals.pending(thread) & thread.call->wait.signals) != 0) {
            scheduler().wake(thread);
        }
    }
}

void Process::finish_call(Result result) {
    Thread& thread = scheduler().current();
    image_->dispatcher.trace_result(*thread.call, result);
    if (result != no_result) {
        machine().registers().write(abi().result_register, result);
    }
    thread.call.reset();
    if (thread.mask_after_call) {
        signals.set_mask(thread, *std::exchange(thread.mask_after_call, std::nullopt));
    }
}

Result Process::try_call(std::uint64_t number, const Call::Arguments& arguments) {
    Thread& thread = scheduler().current();
    const Result result = image_->dispatcher.perform(thread.call.emplace(*this, thread, number, arguments));
    finish_call(result == blocked ? -EINTR : result);
    return result;
}

bool Process::may_block_host() const {
    return scheduler().count() == 1 && !timers.next_due() && !descriptors.any_emulated() &&
           !scheduler().current().call->repeated;
}

bool Process::waits_for_outside() const {
    return std::ranges::any_of(scheduler().host_waiters(), [this](const auto& entry) {
        const Wait& wait = entry.second->call->wait;
        return has_peers || wait.retry != Wait::Retry::Never ||
               std::ranges::any_of(wait.descriptors, [](const pollfd& each) { return each.fd <= STDERR_FILENO; });
    });
}

void Process::wait_for_work() {
    const std::optional<Nanoseconds> due = earlier(scheduler().next_deadline(), timers.next_due());
    if (!due) {
        const auto waits_on_futex = [](const auto& entry) {
            return entry.second.exited || entry.second.call->wait.futex;
        };
        if (scheduler().host_waiters().empty() && std::ranges::all_of(scheduler().threads(), waits_on_futex) &&
            !signals.awaits_other_processes()) {
            make_room_for_own_files();
            end(Outcome::of(Status::Failed, "deadlock: every thread waits for another" + describe_threads()));
        } else {
            scheduler().poll_host(HostSignals::tick);
        }
        return;
    }
    if (!clock.deterministic()) {
        scheduler().poll_host(std::clamp<Nanoseconds>(*due - clock.now(), 0, HostSignals::tick));
        return;
    }

    // Other processes need real time. Skipping a wait for them would make a timeout fire that should not.
    if (waits_for_outside() || (has_peers && has_busy_descendant(getpid()))) {
        if (!real_wait_ || real_wait_->first != *due) {
            real_wait_ = {*due, host_time(CLOCK_MONOTONIC) + std::min(*due - clock.now(), longest_span)};
        }
        const Nanoseconds left = real_wait_->second - host_time(CLOCK_MONOTONIC);
        scheduler().poll_host(std::clamp<Nanoseconds>(left, 0, HostSignals::tick));
        if (left <= 0) {
            clock.skip_to(*due);
        }
        return;
    }
    const std::size_t waiters = scheduler().host_waiters().size();
    if (waiters != 0) {
        scheduler().poll_host(0);
    }
    if (scheduler().host_waiters().size() == waiters) {
        clock.skip_to(*due);
    }
}

void Process::check_limits() {
    if (!has_ended()) {
        outcome_ = session.limit_reached(machine());
        if (outcome_ && scheduler().count() > 1) {
            outcome_->message = outcome_->message.substr(0, outcome_->message.find('\n')) + describe_threads();
        }
    }
}

std::uint64_t Process::position(const Thread& thread) const {
    return thread.call ? thread.call->instruction : machine().pc();
}

std::string Process::describe_threads() {
    std::vector<Thread*> living;
    for (auto& [serial, thread] : scheduler().threads()) {
        if (!thread.exited) {
            living.push_back(&thread);
        }
    }
    std::string text;
    for (Thread* thread : std::span(living).first(std::min(living.size(), most_threads_described))) {
        scheduler().switch_to(*thread);
        text += fmt::format("\nthread {} ({}):\n{}", thread->serial + 1, thread->name,
                            machine().backtrace(position(*thread)));
    }
    if (living.size() > most_threads_described) {
        text += fmt::format("\nand {} more threads", living.size() - most_threads_described);
    }
    return text;
}

std::string Process::host_path(const std::string& path, bool follow_links) const {
    const std::optional<std::string> own = resolve_proc_path(*this, path, follow_links);
    return own ? *own : program().sysroot.resolve(path, follow_links);
}

void Process::replace_program(Program program) {
    next_program_ = std::move(program);
}

void Process::exec() {
    descriptors.close_for_exec();
    save_profile();
    vfork_parent.reset();
    const SignalSet mask = scheduler().current().mask;
    const PendingSignals pending = scheduler().current().pending;
    signals.after_exec();
    timers.after_exec();
    load(*std::exchange(next_program_, std::nullopt));
    scheduler().current().mask = mask;
    scheduler().current().pending = pending;
}

void Process::save_profile() {
    if (std::exchange(profile_saved_, true)) {
        return;
    }
    host_state.suspend();
    session.save(machine(), *program().file);
    if (!has_ended()) {
        host_state.resume();
    }
}

void Process::restart_profile() {
    machine().forget_counts();
    profile_saved_ = false;
}

/// The guest is done with its limits and descriptors, and may have left none to spare.
void Process::make_room_for_own_files() {
    constexpr int spare_descriptors = 16;
    host_state.suspend();
    const int probe = open("/", O_PATH | O_CLOEXEC);
    if (probe >= 0) {
        close(probe);
        return;
    }
    for (int offset = 1; offset <= spare_descriptors; ++offset) {
        descriptors.close(STDERR_FILENO + offset);
    }
}

void Process::end(Outcome outcome) {
    if (!has_ended()) {
        outcome_ = std::move(outcome);
    }
}

void Process::die(const SignalInfo& info) {
    Outcome outcome{.status = 128 + info.number, .signal = info.number};
    if (is_crash(info.number) && !has_ended()) {
        make_room_for_own_files();
        const std::uint64_t address = position(scheduler().current());
        outcome.message = fmt::format("{} was killed by {}{} at {}\n{}", program().file->path().filename().string(),
                                      signal_name(info.number), describe_access(info, *this),
                                      machine().describe(address), machine().backtrace(address));
    }
    end(std::move(outcome));
}

} // namespace emucov::kernel
