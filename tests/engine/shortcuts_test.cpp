// The edges of what generated code takes for granted: that memory is plain, and that code stays as it is.

#include "tests/engine/bare_machine.hpp"

#include <sys/mman.h>
#include <unicorn/unicorn.h>
#include <unistd.h>

namespace emucov::test {
namespace {

using Reason = Stop::Reason;

constexpr std::uint64_t page = 4096;
constexpr std::uint64_t spare = 0x30000000;

class Shortcuts : public RecorderTest {
protected:
    static std::unique_ptr<BareMachine> process(const Toolchain& toolchain, const std::string& source) {
        auto machine = std::make_unique<BareMachine>(assemble(toolchain, source), GetParam());
        machine->protect_like_a_process();
        return machine;
    }
};
EMUCOV_FOR_RECORDERS(Shortcuts);

TEST_P(Shortcuts, WildPointerCannotReachTheHostsMemory) {
    const auto holder = process(x86_64(), "inc %rbx\nstore: movq $2, (%rax)\nafter: syscall");
    BareMachine& machine = *holder;
    static std::uint64_t victim = 1;
    const std::uint64_t wild = std::uintptr_t(&victim) - std::uintptr_t(machine->memory().host(0));
    machine->registers().write(UC_X86_REG_RAX, wild);
    const Stop stop = machine.run();
    EXPECT_EQ(stop.reason, Reason::MemoryFault);
    EXPECT_EQ(stop.address, wild);
    EXPECT_EQ(stop.instruction, machine.address_of("store"));
    EXPECT_EQ(victim, 1);
    EXPECT_EQ(machine.reg(UC_X86_REG_RBX), 1);
    EXPECT_EQ(machine.at("after").count, 0);
}

TEST_P(Shortcuts, AddressWrapsRoundAt32Bits) {
    const auto holder = process(a32(), "mov r0, #4; mov r1, #7; str r1, [r0, #-8]; mvn r0, #3; ldr r2, [r0]; svc 0");
    BareMachine& machine = *holder;
    machine->memory().map(0x100000000 - page, page, may_read | may_write);
    EXPECT_EQ(machine.run().reason, Reason::SystemCall);
    EXPECT_EQ(machine.reg(UC_ARM_REG_R2), 7);
}

TEST_P(Shortcuts, DoubleThatIsAlignedToFourBytesMayCrossAPage) {
    BareMachine machine(assemble(a32(), R"(
        .fpu vfpv3; mov r0, #0x20000000; add r0, #4096; mov r1, #1; mov r2, #2
        vmov d0, r1, r2; vstr d0, [r0, #-4]; svc 0)"),
                        GetParam());
    EXPECT_EQ(machine.run().reason, Reason::SystemCall);
    EXPECT_EQ(machine->memory().load<std::uint64_t>(BareMachine::data + page - 4), 0x200000001);
}

TEST_P(Shortcuts, TaggedPointerWorksForEveryAccess) {
    const auto holder = process(aarch64(), R"(
        mov x0, #0x20000000; movk x0, #0x5a00, lsl #48; mov x1, #100
    1:  ldr x2, [x0]; add x2, x2, x1; str x2, [x0]; str x1, [x0, #8]
        subs x1, x1, #1; b.ne 1b
        ldr x2, [x0, #-8])");
    BareMachine& machine = *holder;
    Stop stop;
    while (stop.reason == Reason::Paused) {
        stop = machine->run(50);
    }
    EXPECT_EQ(stop.address, BareMachine::data - 8);
    EXPECT_EQ(machine->memory().load<std::uint64_t>(BareMachine::data), 5050);
}

/// `patch` has long been storing unchecked by the time that there is code to store to.
constexpr std::string_view patcher = R"(
        mov $0x20000000, %edi; mov $50, %ecx
    1:  call patch; loop 1b
        syscall
    second:
        mov $0x30000000, %edi; xor %ebx, %ebx; mov $50, %ecx
    2:  call *%rdi; add %eax, %ebx; call patch; loop 2b
        syscall
    patch: mov %ecx, 1(%rdi); ret)";
constexpr std::array<std::uint8_t, 6> returns_0{0xb8, 0, 0, 0, 0, 0xc3}; // mov $0, %eax; ret
constexpr std::uint64_t sum_from_2_to_50 = 50 * 51 / 2 - 1;

TEST_P(Shortcuts, StoresAreWatchedOnceThereIsWritableCode) {
    const auto holder = process(x86_64(), std::string(patcher));
    BareMachine& machine = *holder;
    EXPECT_EQ(machine.run().reason, Reason::SystemCall);
    machine->memory().map(spare, page, all_permissions);
    ASSERT_TRUE(machine->memory().store(spare, returns_0));
    EXPECT_EQ(machine.run().reason, Reason::SystemCall);
    EXPECT_EQ(machine.reg(UC_X86_REG_RBX), sum_from_2_to_50);
    EXPECT_EQ(machine.at("patch").count, 100);
}

TEST_P(Shortcuts, CodeThatBecomesWritableIsWatched) {
    const auto holder = process(x86_64(), std::string(patcher));
    BareMachine& machine = *holder;
    machine->memory().map(spare, page, may_read | may_write);
    ASSERT_TRUE(machine->memory().store(spare, returns_0));
    machine->memory().protect(spare, page, may_read | may_execute);
    machine->set_pc(machine.address_of("second"));
    EXPECT_EQ(machine.run().reason, Reason::MemoryFault);
    machine->memory().protect(spare, page, all_permissions);
    EXPECT_EQ(machine.run().reason, Reason::SystemCall);
    EXPECT_EQ(machine.reg(UC_X86_REG_RBX), sum_from_2_to_50);
}

TEST_P(Shortcuts, StoreThatWalksFromDataIntoCodeIsNoticed) {
    // It fills sixteen words of data, and then the first of the function's, with `add w0, w0, #2`.
    BareMachine machine(assemble(aarch64(), R"(
        adr x1, data; ldr w2, by_two; mov x3, #18; mov w0, #0
    1:  bl function; str w2, [x1], #4; subs x3, x3, #1; b.ne 1b
        svc 0
    by_two: add w0, w0, #2
    data: .skip 64
    function: add w0, w0, #1; ret; .skip 8)"),
                        GetParam());
    machine->run(17 * 6 + 4);
    EXPECT_EQ(machine.reg(UC_ARM64_REG_X0), 17);
    machine->run(2);
    EXPECT_EQ(machine.reg(UC_ARM64_REG_X0), 19);
}

TEST_P(Shortcuts, SharedCodeMayChangeUnannounced) {
    const auto holder = process(x86_64(), "mov $0x30000000, %edi\n1: call *%rdi; call *%rdi; syscall; jmp 1b");
    BareMachine& machine = *holder;
    const int file = memfd_create("code", 0);
    ASSERT_EQ(ftruncate(file, page), 0);
    ASSERT_EQ(machine->memory().map_from_host(spare, page, may_read | may_execute, MAP_SHARED, file, 0), 0);
    for (const std::uint8_t value : {1, 2, 2, 1, 3}) {
        std::array code = returns_0;
        code[1] = value;
        ASSERT_EQ(pwrite(file, code.data(), code.size(), 0), code.size());
        EXPECT_EQ(machine.run().reason, Reason::SystemCall);
        EXPECT_EQ(machine.reg(UC_X86_REG_RAX), value);
    }
    close(file);
    std::map<std::uint8_t, std::uint64_t> runs;
    for (const Module& module : machine->results().profile().modules) {
        if (!module.generated.empty()) {
            runs[module.generated.front().bytes.at(1)] += module.instructions.front().count;
        }
    }
    EXPECT_THAT(runs, testing::ElementsAre(std::pair(1, 4), std::pair(2, 4), std::pair(3, 2)));
}

TEST_P(Shortcuts, PermissionsHoldWhenThereAreTooManyRegionsForTheHost) {
    const auto holder = process(x86_64(), "1: incq (%rax); syscall; jmp 1b");
    BareMachine& machine = *holder;
    machine->registers().write(UC_X86_REG_RAX, BareMachine::data);
    EXPECT_EQ(machine.run().reason, Reason::SystemCall);
    for (std::uint64_t index = 0; index < 40000; ++index) {
        machine->memory().map(spare + 2 * index * page, page, index % 2 == 0 ? may_read : may_read | may_write);
    }
    for (const auto& [offset, reason] :
         {std::pair{2, Reason::SystemCall}, {0, Reason::MemoryFault}, {1, Reason::MemoryFault}}) {
        machine->registers().write(UC_X86_REG_RAX, spare + offset * page);
        EXPECT_EQ(machine.run().reason, reason) << offset;
    }
}

TEST_P(Shortcuts, MemoryMayHaveMoreHolesThanTheHostHasMappings) {
    const auto holder = process(x86_64(), "mov $0x30000000, %eax; incq 4096(%rax); incq (%rax)");
    BareMachine& machine = *holder;
    constexpr std::uint64_t holes = 40000;
    machine->memory().map(spare, 2 * holes * page, may_read | may_write);
    for (std::uint64_t index = 0; index < holes; ++index) {
        machine->memory().unmap(spare + 2 * index * page, page);
    }
    EXPECT_EQ(machine.run().address, spare);
    EXPECT_EQ(machine->memory().load<std::uint64_t>(spare + page), 1);
}

TEST_P(Shortcuts, LinkToABlockOnTwoPagesEndsWhenTheSecondChanges) {
    BareMachine machine(assemble(x86_64(), R"(
        xor %eax, %eax; mov $10, %ecx; jmp again
        .balign 4096; .skip 4096 - 3
    again: add $1, %rbx
    second_page: add $1, %al; dec %ecx; jnz again
        incb second_page + 1; mov $10, %ecx; cmp $30, %al; jb again
        syscall)"),
                        GetParam());
    EXPECT_EQ(machine.run().reason, Reason::SystemCall);
    EXPECT_EQ(machine.reg(UC_X86_REG_RAX), 10 * 1 + 10 * 2);
}

TEST_P(Shortcuts, OneReturnServesCallersOfBothInstructionSets) {
    const auto holder = process(a32(), R"(
        mov r0, #0; mov r4, #10
    1:  bl add_one; add r0, #100; blx in_thumb; subs r4, #1; bne 1b
        svc 0
        .type add_one, %function
    add_one: add r0, #1; bx lr
        .thumb; .type in_thumb, %function
    in_thumb: push {lr}; blx add_one; adds r0, #10; pop {pc})");
    BareMachine& machine = *holder;
    EXPECT_EQ(machine.run().reason, Reason::SystemCall);
    EXPECT_EQ(machine.reg(UC_ARM_REG_R0), 10 * (1 + 100 + 1 + 10));
}

} // namespace
} // namespace emucov::test
