#pragma once

#include "emu/core/devices.hpp"
#include "emu/core/memory.hpp"
#include "emu/core/recording_options.hpp"
#include "emu/core/stop.hpp"
#include "loader/elf_file.hpp"
#include "profile/profile.hpp"
#include "targets/registers.hpp"
#include "targets/target.hpp"

#include <cstdint>
#include <memory>
#include <string>

namespace emucov {

struct MachineOptions {
    /// True: the CPU starts as a Linux process finds it, and pages are 4 KiB. False: as after reset, with 1 KiB pages
    /// on 32-bit ARM.
    bool user_mode = true;
    /// Cycle counters and random-number instructions follow the instruction count, not the host.
    bool deterministic = false;
    RecordingOptions recording;
};

/// One emulated CPU with its memory, recording what it runs. An environment drives it in a loop: `run`, deal with the
/// Stop, `run` again. Between runs the environment may change any register or memory, and none of that makes an edge.
class Machine {
public:
    /// A thread's registers and call stack. The machine starts on thread 0.
    using ThreadId = std::uint32_t;

    Machine(const Target& target, const CpuModel& cpu, const MachineOptions& options);
    Machine(const Machine&) = delete;
    Machine& operator=(const Machine&) = delete;
    ~Machine();

    [[nodiscard]] const Target& target() const;
    [[nodiscard]] const CpuModel& cpu() const;
    [[nodiscard]] GuestMemory& memory();
    [[nodiscard]] Registers& registers();

    /// Without a Thumb bit.
    [[nodiscard]] std::uint64_t pc() const;
    /// Moves PC within the current instruction set.
    void set_pc(std::uint64_t address);
    /// Moves PC as an indirect branch would: on 32-bit ARM bit 0 chooses Thumb. The IT state is left as it is.
    void branch_to(std::uint64_t address);
    /// Steps over the instruction at PC, as after a semihosting breakpoint, advancing the IT state.
    void skip_instruction();
    [[nodiscard]] std::uint64_t sp() const;
    void set_sp(std::uint64_t address);

    /// Runs until something needs the environment, or to the first block boundary after `budget` instructions.
    /// Where that is does not depend on the recorder.
    Stop run(std::uint64_t budget);
    /// From a device: ends the current run at the next block boundary.
    void pause();
    /// M profile: while on, a run ends with any block that has a system instruction, which may unmask an interrupt.
    void pause_after_system_instructions(bool on);
    /// Instructions run so far, on all threads. During a run it includes the whole of the current block.
    [[nodiscard]] std::uint64_t clock() const;
    /// From a device: the address of the block that is running.
    [[nodiscard]] std::uint64_t current_block() const;

    /// Once the host enforces the memory's permissions, a handler for SIGSEGV and SIGBUS must call this with its third
    /// argument. If the fault is the guest's, it returns true, and so must the handler.
    bool take_over_host_fault(void* context);

    void set_devices(Devices* devices);
    /// Makes `run` stop before each execution of the instruction at this address.
    void watch(std::uint64_t address);
    void unwatch(std::uint64_t address);

    /// Says that code in [begin, end) comes from a file, where it has the address `begin - bias`. This replaces what
    /// was said of that range. Instructions that differ from the file's, or lie in no file, count as generated code.
    void map_code(std::uint64_t begin, std::uint64_t end, std::shared_ptr<const ElfFile> file, std::uint64_t bias);
    void unmap_code(std::uint64_t begin, std::uint64_t end);

    /// A thread with a copy of the current registers and an empty call stack. Switch to it to change them.
    ThreadId create_thread();
    void switch_thread(ThreadId thread);
    /// It must not be the current one.
    void destroy_thread(ThreadId thread);

    /// Call before changing any register to enter a signal or exception handler. The interrupted call stack is put
    /// aside, and the handler is a root of the call graph.
    void enter_handler();
    /// Call after restoring the registers. The call stack that was put aside at this stack pointer goes on, which
    /// may be another task's; if there is none, a new task starts.
    void leave_handler();
    /// Call after returning from the current function on the guest's behalf, by setting PC to its return address.
    void returned_from_function();
    /// Ends every call stack, as a reset does.
    void end_call_stacks();

    /// "0x400123 in parse at src/parse.c:12", or as much of that as is known. Reads DWARF.
    [[nodiscard]] std::string describe(std::uint64_t address) const;
    /// The current thread's stack, one "  #0 0x... in ..." line a frame, from the instruction at `address` outwards
    /// and through interrupted code. It has no final newline. Reads DWARF.
    [[nodiscard]] std::string backtrace(std::uint64_t address) const;
    /// The instruction at an address, in the current instruction set. It is not `valid` if nothing is mapped there.
    Instruction decode(std::uint64_t address, InstructionText* text = nullptr);
    /// False if the instruction at PC is predicated and will have no effect.
    [[nodiscard]] bool condition_holds();
    /// "cannot emulate 'vpaddd xmm0, xmm1, xmm2' at 0x... in ...", with a backtrace, for an Unsupported stop.
    [[nodiscard]] std::string refuse(const Stop& stop);

    /// The counts so far, with open calls charged up to now. Recording may go on afterwards.
    [[nodiscard]] Profile profile();
    /// Makes the trace file whole, if there is one. Throws an Error if that fails.
    void finish_trace();
    /// Starts counting from zero, and keeps the call stacks and the clock: for the child of a fork.
    void forget_counts();
    /// Makes the engine translate everything again, as it does by itself when its buffer is full.
    void forget_translations();

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

} // namespace emucov
