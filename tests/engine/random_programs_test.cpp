// Random programs give the same results and counts on both recorders, however often they are paused and whenever the
// engine loses its TLB and its translated code.

#include "tests/engine/bare_machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace emucov::test {
namespace {

/// One instruction set's pieces of a program. In each, {0} and {1} are work registers, {2} is a small number, {3} a
/// condition and {4} a label or a function.
struct Dialect {
    std::vector<std::string> registers;
    std::vector<std::string> conditions;
    std::vector<std::string> statements;
    std::string start;
    std::string enter;
    std::string leave; ///< Up to the return itself, so that a tail call can follow.
    std::string give_back;
    std::string call;
    std::string jump;
    std::string branch;
    std::string loop_start;
    std::string loop_end;
};

Dialect arm_dialect() {
    return {{"r0", "r1", "r2", "r3", "r4"},
            {"eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"},
            {"adds {0}, {1}, #{2}", "eors {0}, {0}, {1}, ror #7", "mla {0}, {1}, {0}, r6", "cmp {0}, {1}",
             "it {3}; add{3} {0}, #{2}", "itt {3}; subs{3} {0}, {0}, {1}; eor{3} {1}, #{2}",
             "and r5, {1}, #0x7f000; it {3}; str{3} {0}, [r6, r5]",
             "and r5, {1}, #0x7f000; itt {3}; ldr{3} r5, [r6, r5]; add{3} {0}, r5",
             "it {3}; push{3} {{r0-r3}}; it {3}; pop{3} {{r0-r3}}", "it {3}; pop{3} {{r7, pc}}"},
            "mov r6, #0x20000000; bl f0; stm r6, {r0-r4}; svc 0",
            "push {r7, lr}",
            "pop {r7, lr}",
            "bx lr",
            "it {3}; bl{3} {4}",
            "b {4}",
            "b{3} {4}",
            "mov r7, #3",
            "subs r7, #1; bne {4}"};
}

Dialect aarch64_dialect() {
    return {{"x0", "x1", "x2", "x3", "x4"},
            {"eq", "ne", "cs", "cc", "mi", "pl", "hi", "ls", "ge", "lt", "gt", "le"},
            {"adds {0}, {1}, #{2}", "eor {0}, {0}, {1}, ror #7", "madd {0}, {1}, {0}, x6", "cmp {0}, {1}",
             "csinc {0}, {0}, {1}, {3}", "and x5, {1}, #0x7ffff; str {0}, [x6, x5]",
             "and x5, {1}, #0x7ffff; ldr x5, [x6, x5]; add {0}, {0}, x5", "tbz {0}, #3, 1f; add {1}, {1}, #{2}; 1:"},
            "mov x6, #0x20000000; bl f0; stp x0, x1, [x6]; stp x2, x3, [x6, #16]; svc 0",
            "stp x7, x30, [sp, #-16]!",
            "ldp x7, x30, [sp], #16",
            "ret",
            "adr x5, {4}; blr x5",
            "b {4}",
            "b.{3} {4}",
            "mov x7, #3",
            "sub x7, x7, #1; cbnz x7, {4}"};
}

Dialect x86_dialect() {
    return {{"%rax", "%rbx", "%rdx", "%r8", "%r9"},
            {"e", "ne", "b", "ae", "s", "ns", "a", "be", "ge", "l", "g", "le"},
            {"add ${2}, {0}", "ror $7, {0}; xor {1}, {0}", "imul {1}, {0}; add %rbp, {0}", "cmp {0}, {1}",
             "cmov{3} {1}, {0}", "mov {1}, %rsi; and $0x7ffff, %esi; add {0}, (%rbp, %rsi)",
             "mov {1}, %rsi; and $0x7ffff, %esi; adc (%rbp, %rsi), {0}",
             "mov {0}, %rcx; and $3, %ecx; lea {2}(%rbp), %rdi; rep stosb",
             "mov {0}, %rcx; and $3, %ecx; mov %rbp, %rdi; repne scasb"},
            "mov $0x20000000, %ebp; call f0; mov %rax, (%rbp); mov %rbx, 8(%rbp); mov %rdx, 16(%rbp); syscall",
            "push %r12",
            "pop %r12",
            "ret",
            "call {4}",
            "jmp {4}",
            "j{3} {4}",
            "mov $3, %r12d",
            "dec %r12d; jnz {4}"};
}

/// Each function calls only later ones, and each loop runs three times, so the program ends.
std::string random_program(const Dialect& dialect, std::mt19937& random) {
    constexpr unsigned functions = 12;
    const auto pick = [&](const std::vector<std::string>& choices) { return choices[random() % choices.size()]; };
    std::string text = dialect.start + "\n";
    const auto add = [&](const std::string& pattern, const std::string& label = {}) {
        const std::string first = pick(dialect.registers);
        const std::string second = pick(dialect.registers);
        const unsigned number = 1 + random() % 200;
        text += fmt::format(fmt::runtime(pattern), first, second, number, pick(dialect.conditions), label) + "\n";
    };
    for (unsigned function = 0; function < functions; ++function) {
        const auto later = [&] { return fmt::format("f{}", function + 1 + random() % (functions - function - 1)); };
        text += fmt::format(".skip {1}\n.balign 4\n.type f{0}, %function\nf{0}: {2}\n{3}\n8:\n", function,
                            random() % 1500, dialect.enter, dialect.loop_start);
        for (int part = 0; part < 8; ++part) {
            add(dialect.branch, "9f");
            for (unsigned statement = random() % 8; statement > 0; --statement) {
                add(pick(dialect.statements));
            }
            text += "9:\n";
            add(pick(dialect.statements));
            if (part % 4 == 0 && function + 1 < functions) {
                add(dialect.call, later());
            }
        }
        add(dialect.loop_end, "8b");
        text += dialect.leave + "\n";
        if (function + 1 < functions && random() % 2 == 0) {
            add(dialect.jump, later());
        } else {
            text += dialect.give_back + "\n";
        }
    }
    return text;
}

struct Result {
    Profile profile;
    std::vector<std::uint8_t> memory;
};

Result run_to_the_end(const Guest& guest, RecorderKind recorder, bool like_a_process, std::mt19937* disturbance) {
    BareMachine machine(guest, recorder);
    if (like_a_process) {
        machine.protect_like_a_process();
    }
    Stop stop;
    while (stop.reason == Stop::Reason::Paused) {
        if (disturbance == nullptr) {
            stop = machine.run();
            continue;
        }
        stop = machine->run(1 + (*disturbance)() % 200);
        if ((*disturbance)() % (20 + machine->clock() / 200) == 0) {
            machine->code().flush_translations();
        }
    }
    EXPECT_EQ(stop.reason, Stop::Reason::SystemCall);
    const std::uint8_t* data = machine->memory().host(BareMachine::data);
    Result result{machine->results().profile(), {data, data + BareMachine::data_size}};
    EXPECT_EQ(total_instructions(result.profile), machine->clock());
    EXPECT_EQ(result.profile.calls.at(0).inclusive.instructions, machine->clock());
    return result;
}

class RandomPrograms : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(RandomPrograms, linux_toolchains());

TEST_P(RandomPrograms, GiveTheSameOnBothRecordersWhateverIsFlushed) {
    const std::string& name = GetParam().name;
    const Dialect dialect =
        name == aarch64().name ? aarch64_dialect() : (name == x86_64().name ? x86_dialect() : arm_dialect());
    for (unsigned seed = 1; seed <= 5; ++seed) {
        SCOPED_TRACE(fmt::format("seed {}", seed));
        std::mt19937 random(seed);
        const Guest guest = assemble(GetParam(), random_program(dialect, random));
        const Result reference = run_to_the_end(guest, RecorderKind::Instructions, false, nullptr);
        for (const RecorderKind recorder : {RecorderKind::Blocks, RecorderKind::Instructions}) {
            const Result disturbed = run_to_the_end(guest, recorder, seed % 2 == 0, &random);
            EXPECT_TRUE(disturbed.memory == reference.memory);
            EXPECT_TRUE(disturbed.profile == reference.profile);
        }
    }
}

} // namespace
} // namespace emucov::test
