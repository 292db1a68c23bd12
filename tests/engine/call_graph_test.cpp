#include "loader/elf_file.hpp"
#include "tests/engine/bare_machine.hpp"
#include "tests/support/costs.hpp"

namespace emucov::test {
namespace {

const std::string calls_source = R"(
#include <setjmp.h>
#define KEEP __attribute__((noipa))
volatile int sink;
jmp_buf back;
KEEP void leaf(void) { sink++; }
KEEP void last(void) { leaf(); sink++; }
KEEP void middle(void) { sink++; last(); }
KEEP void first(void) { sink++; middle(); }
KEEP int fib(int n) { if (n < 2) return n; int sum = fib(n - 1) + fib(n - 2); sink = sum; return sum; }
int odd(int n);
KEEP int even(int n) { return n == 0 ? 1 : odd(n - 1); }
KEEP int odd(int n) { return n == 0 ? 0 : even(n - 1); }
KEEP void pointed_at(void) { sink++; }
KEEP void through(void (*function)(void)) { function(); }
KEEP void dive(int n) { if (n == 0) longjmp(back, 1); if (n > 0) dive(n - 1); sink++; }
KEEP void afterwards(void) { for (int i = 0; i < 1000; i++) sink++; }
KEEP void catcher(void) { if (!setjmp(back)) dive(5); afterwards(); sink++; }
int main(void) {
    for (int i = 0; i < 7; i++) first();
    fib(10);
    even(100001);
    for (int i = 0; i < 3; i++) through(pointed_at);
    catcher();
    return 0;
}
)";

class CallGraphs : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(CallGraphs, linux_toolchains());

TEST_P(CallGraphs, ChargeTailCallsRecursionAndLongjmpRightly) {
    const Recording run = record(build_c(GetParam(), calls_source, {"-O2", "-static"}));
    ASSERT_EQ(run.status, 0) << run;
    const Costs costs(run);

    for (const char* name : {"first", "middle", "last", "leaf"}) {
        EXPECT_EQ(costs.calls(name), 7) << name;
    }
    EXPECT_EQ(costs.inclusive("last"), costs.self("last") + costs.self("leaf"));
    EXPECT_EQ(costs.inclusive("middle"), costs.self("middle") + costs.inclusive("last"));
    EXPECT_EQ(costs.inclusive("first"), costs.self("first") + costs.inclusive("middle"));

    EXPECT_EQ(costs.calls("fib"), 177); // 2 * fib(11) - 1
    EXPECT_EQ(costs.inclusive("fib"), costs.self("fib"));

    EXPECT_EQ(costs.calls("even"), 50001);
    EXPECT_EQ(costs.calls("odd"), 50001);
    EXPECT_EQ(costs.inclusive("even"), costs.self("even") + costs.self("odd"));

    EXPECT_EQ(costs.calls("pointed_at"), 3);
    EXPECT_EQ(costs.inclusive("through"), costs.self("through") + costs.self("pointed_at"));

    EXPECT_EQ(costs.calls("dive"), 6);
    EXPECT_LT(costs.inclusive("dive"), costs.self("afterwards"));
    EXPECT_GT(costs.inclusive("catcher"), costs.inclusive("dive") + costs.self("afterwards"));

    EXPECT_EQ(costs.of_roots(), total_instructions(run.profile));
}

class Arcs : public RecorderTest {};
EMUCOV_FOR_RECORDERS(Arcs);

TEST_P(Arcs, HoldTheTrafficOfWhatPassed) {
    BareMachine machine(assemble(a32(), R"(
        mov r0, #0x20000000; bl copy; svc 0
        .type copy, %function
    copy:
        push {r4, r5, lr}; cmp r0, #0; ldrbeq r1, [r0]; ldrhne r1, [r0]; strdne r4, r5, [r0]
        popeq {r4, r5, pc}; popne {r4, r5, pc})"),
                        GetParam());
    machine.run();
    const Profile profile = machine->results().profile();
    ASSERT_EQ(profile.calls.size(), 2);
    EXPECT_EQ(profile.calls[1].callee.address, machine.address_of("copy"));
    EXPECT_EQ(profile.calls[1].inclusive,
              (Cost{.instructions = 7, .reads = 4, .writes = 5, .read_bytes = 14, .written_bytes = 20}));
}

TEST_P(Arcs, ACallThatOnlyGetsItsOwnAddressIsNone) {
    BareMachine machine(assemble(x86_64(), "mov $9, %ecx\n again: call 1f\n 1: pop %rax\n loop again\n syscall"),
                        GetParam());
    machine.run();
    EXPECT_EQ(machine->results().profile().calls.size(), 1);
}

} // namespace
} // namespace emucov::test
