// The machine side: static facts, memory traffic, calls and stubs.

#include "tests/model/measure.hpp"
#include "tests/support/firmware.hpp"

#include <algorithm>

namespace emucov::test {
namespace {

std::uint64_t recorded_instructions(const Profile& profile) {
    std::uint64_t total = 0;
    for (const Module& module : profile.modules) {
        for (const InstructionCount& instruction : module.instructions) {
            total += instruction.count;
        }
    }
    return total;
}

void expect_costs_add_up(const Model& model, const Profile& profile) {
    Cost of_instructions;
    for (const Binary& binary : model.binaries) {
        for (const CodeInstruction& instruction : binary.instructions) {
            of_instructions += binary.execution_of(instruction).cost;
        }
    }
    Cost of_routines;
    for (const Routine& routine : model.routines) {
        of_routines += routine.self;
        EXPECT_LE(routine.inclusive.instructions, model.cost.instructions) << routine.name;
    }
    EXPECT_EQ(model.cost.instructions, recorded_instructions(profile));
    EXPECT_TRUE(of_instructions == model.cost);
    EXPECT_TRUE(of_routines == model.cost);
}

/// The arcs from one routine to another, added up.
CallArc arcs_between(const Model& model, const std::string& caller, const std::string& callee) {
    CallArc sum;
    for (const CallArc& arc : model.calls) {
        if (arc.site && model.routines[arc.caller].name == caller && model.routines[arc.callee].name == callee) {
            sum.count += arc.count;
            sum.inclusive += arc.inclusive;
        }
    }
    return sum;
}

/// A function that does not recurse costs what it does itself and what its calls cost.
void expect_inclusive_is_self_plus_calls(const Model& model, const std::string& name) {
    const Routine& routine = routine_named(model, name);
    std::uint64_t expected = routine.self.instructions;
    for (const CallArc& arc : model.calls) {
        expected += arc.site && &model.routines[arc.caller] == &routine ? arc.inclusive.instructions : 0;
    }
    EXPECT_EQ(routine.inclusive.instructions, expected) << name;
}

class Stubs : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(Stubs, linux_toolchains());

TEST_P(Stubs, AreChargedToTheCallSiteAndChangeNoTotal) {
    const Guest library = build_c(GetParam(), "int increment(int x) { return x + 1; }", {"-O2", "-shared", "-fPIC"});
    const std::string source = R"(
int increment(int);
__attribute__((noipa)) int by_tail_call(int x) { return increment(x); }
__attribute__((noipa)) int work(void) {
    int x = 0;
    while (x < 5) x = increment(x);
    return by_tail_call(x) - 6;
}
int main(void) { return work(); }
)";
    for (const char* binding : {"-Wl,-z,lazy", "-Wl,-z,now"}) {
        SCOPED_TRACE(binding);
        const Guest guest = build_c(GetParam(), source, {"-O2", library.program, binding});
        const Recording run = record_once(guest);
        ASSERT_EQ(run.status, 0) << run;
        const Model skipped = model_of({run});
        const Model shown = model_of({run}, {.skip_plt = false});
        expect_costs_add_up(skipped, run.profile);
        expect_costs_add_up(shown, run.profile);
        EXPECT_TRUE(skipped.cost == shown.cost);

        EXPECT_EQ(arcs_between(skipped, "work", "increment").count, 5);
        EXPECT_EQ(arcs_between(skipped, "by_tail_call", "increment").count, 1);
        EXPECT_EQ(routine_named(skipped, "increment").calls, 6);
        EXPECT_EQ(function_named(skipped, "increment").count, 6);
        EXPECT_TRUE(
            std::ranges::none_of(skipped.routines, [](const Routine& each) { return each.name.ends_with("plt"); }));
        EXPECT_GT(routine_named(skipped, "work").self.instructions, routine_named(shown, "work").self.instructions);
        EXPECT_EQ(arcs_between(shown, "work", "increment@plt").count, 5);
        for (const Model* model : {&skipped, &shown}) {
            expect_inclusive_is_self_plus_calls(*model, "work");
            expect_inclusive_is_self_plus_calls(*model, "by_tail_call");
        }

        const Model at_rest = build_static_model(library.program, {});
        EXPECT_EQ(at_rest.totals.functions, (Ratio{0, 1}));
        EXPECT_EQ(at_rest.totals.instructions, (Ratio{0, 2}));
    }
}

TEST(Veneers, AreChargedToTheCallSite) {
    const Guest guest = build_firmware(cortex_m4(), {{"main.c", R"(
__attribute__((noipa, section(".ramfunc"))) int in_ram(int x) {
    return x + 1; // in RAM
}
int main(void) { return in_ram(in_ram(0)) - 2; }
)"}},
                                       {"-O2"});
    const Recording run = record_once(guest);
    const Model skipped = model_of({run});
    const Model shown = model_of({run}, {.skip_plt = false});
    expect_costs_add_up(skipped, run.profile);
    EXPECT_EQ(count_of(skipped, "// in RAM"), 2);
    EXPECT_EQ(arcs_between(skipped, "main", "in_ram").count, 2);
    EXPECT_EQ(arcs_between(shown, "__in_ram_veneer", "in_ram").count, 2);
    EXPECT_EQ(routine_named(skipped, "main").self.instructions,
              routine_named(shown, "main").self.instructions +
                  routine_named(shown, "__in_ram_veneer").self.instructions);
}

TEST(Traffic, IsWhatTookEffectTimesWhatEachInstructionMoves) {
    const Guest guest = build_c(a32(), R"(
__attribute__((naked)) void move(char *bytes, int store) {
    __asm__(".syntax unified; push {r4, r5, lr}; ldrb r4, [r0]; cmp r1, #0; strhne r4, [r0]; pop {r4, r5, pc}");
}
int main(void) { _Alignas(4) char bytes[4] = {0}; move(bytes, 0); move(bytes, 1); move(bytes, 0); }
)",
                                {"-static"});
    const Cost cost = routine_named(measure(guest), "move").self;
    EXPECT_EQ(cost.instructions, 3 * 5);
    EXPECT_EQ(cost.reads, 3 * (1 + 3));
    EXPECT_EQ(cost.read_bytes, 3 * (1 + 12));
    EXPECT_EQ(cost.writes, 3 * 3 + 1);
    EXPECT_EQ(cost.written_bytes, 3 * 12 + 2);
}

TEST(Misses, AreKeptWhenStubsAreCharged) {
    const Recording run =
        record_once(build_c(aarch64(), "int puts(const char *); int main(void) { puts(\"\"); }", {}), {"--cache-sim"});
    CacheMisses recorded;
    for (const Module& module : run.profile.modules) {
        for (const MissCount& each : module.misses) {
            recorded += each.misses;
        }
    }
    const Model model = model_of({run});
    EXPECT_TRUE(model.cache_simulated);
    EXPECT_GT(recorded.first_level_fetches, 0);
    EXPECT_TRUE(model.cost.misses == recorded);
}

TEST(GeneratedCode, IsARoutineNamedByItsAddress) {
    const Guest guest = build_c(x86_64(), R"(
#include <string.h>
#include <sys/mman.h>
int main(void) {
    void *page = mmap((void *)0x50000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(page, "\x31\xc0\xc3", 3); /* xor eax, eax; ret */
    return ((int (*)(void))page)() + ((int (*)(void))page)();
}
)",
                                {"-static"});
    const Recording run = record_once(guest);
    const Model model = model_of({run});
    expect_costs_add_up(model, run.profile);
    const Routine& routine = routine_named(model, "0x50000000");
    EXPECT_EQ(model.binaries[routine.binary].path, "[generated code]");
    EXPECT_EQ(routine.calls, 2);
    EXPECT_EQ(routine.self.instructions, 4);
    EXPECT_EQ(routine.self.read_bytes, 16);
}

TEST(StrippedProgram, LosesNoInstruction) {
    const Recording run = record_once(build_c(thumb(), "int main(void) { return 0; }", {"-static", "-s"}));
    const Model model = model_of({run});
    expect_costs_add_up(model, run.profile);
    EXPECT_GT(model.routines.size(), 10);
}

} // namespace
} // namespace emucov::test
