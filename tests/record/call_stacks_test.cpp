#include "support/files.hpp"
#include "tests/support/costs.hpp"
#include "tests/support/firmware.hpp"

#include <gmock/gmock.h>

namespace emucov::test {
namespace {

using testing::HasSubstr;

/// Five tasks with stacks of 256 bytes, side by side, switch in Thread mode as ChibiOS's do.
const std::string tasks_source = R"(#include <stdlib.h>
static unsigned stacks[5][64], *saved[6];
static int current;
volatile unsigned turns, sink;
__attribute__((naked, noinline)) void swap(unsigned** from, unsigned** to) {
    __asm__("push {r4-r11, lr}; str sp, [r0]; ldr r2, [r1]; mov sp, r2; pop {r4-r11, pc}");
}
__attribute__((noipa)) void yield(void) {
    int old = current;
    current = (current + 1) % 5;
    swap(&saved[old], &saved[current]);
    sink++;
}
void worker(void) {
    while (++turns < 100) yield();
    swap(&saved[current], &saved[5]);
}
__attribute__((naked)) void start(void) { __asm__("blx r4"); }
int main(void) {
    for (int i = 0; i < 5; i++) {
        saved[i] = stacks[i] + 64 - 9;
        saved[i][0] = (unsigned)worker;
        saved[i][8] = (unsigned)start;
    }
    swap(&saved[5], &saved[0]);
    return 0;
})";

TEST(CallStacks, SmallAdjacentStacksAreToldApart) {
    const Recording run = record(build_firmware(cortex_m3(), {{"main.c", tasks_source}}, {"-O1"}));
    ASSERT_EQ(run.status, 0) << run;
    const Costs costs(run);
    const auto roots = std::ranges::count_if(run.profile.calls, [](const Call& call) { return !call.site; });
    EXPECT_EQ(roots, 2); // Reset_Handler and `start`.
    EXPECT_EQ(costs.calls("start"), 5);
    EXPECT_EQ(costs.calls("yield"), 99);
    // Each of the 99 calls of `swap` from `yield` runs its 5 instructions on the caller's stack.
    EXPECT_EQ(costs.inclusive("yield"), costs.self("yield") + 99 * 5);
    EXPECT_EQ(costs.of_roots(), total_instructions(run.profile));
}

TEST(CallStacks, ATailCallFromDeepRecursionKeepsItsCaller) {
    // The shadow stack is full at 16, 32 and 64 frames, and some call of `last` meets each of those.
    const Recording run = record(build_c(aarch64(), R"(volatile int sink;
        __attribute__((noipa)) void last(void) { sink++; }
        __attribute__((noipa)) void down(int n) { if (n == 0) { last(); return; } down(n - 1); sink++; }
        int main(void) { for (int n = 0; n < 70; n++) down(n); })",
                                         {"-O2", "-static", "-fno-shrink-wrap"}));
    const Costs costs(run);
    EXPECT_EQ(costs.calls("last"), 70);
    EXPECT_EQ(costs.inclusive("down"), costs.self("down") + costs.self("last"));
}

TEST(Recording, SurvivesTheImageBeingOverwritten) {
    const Guest built = build_firmware(cortex_m3(), {{"main.c", R"(#include <stdio.h>
        __attribute__((noipa)) int afterwards(void) { return 7; }
        int main(void) { fclose(fopen("image.elf", "w")); return afterwards(); })"}});
    const std::filesystem::path image = write_scratch("image.elf", read_file(built.program));
    const Finished finished = emucov({"run", "-o", "out", image});
    EXPECT_EQ(finished.status, 7) << finished;
    ASSERT_EQ(file_size(image), 0);

    write_scratch("image.elf", read_file(built.program));
    EXPECT_THAT(emucov({"report", "out", "--function", "afterwards"}).out, HasSubstr("Callers of afterwards"));
}

TEST(Recording, KeepsABoundedNumberOfVersionsOfRewrittenCode) {
    const Recording run = record(build_c(x86_64(), R"(#include <string.h>
        #include <sys/mman.h>
        int main(void) {
            unsigned char* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            for (int i = 0; i < 500; i++) {
                code[0] = 0xb8, memcpy(code + 1, &i, 4), code[5] = 0xc3; // mov $i, %eax; ret
                if (((int (*)(void))code)() != i) return 1;
            }
        })",
                                         {"-O1", "-static"}));
    EXPECT_EQ(run.status, 0) << run;
    std::uint64_t generated = 0;
    for (const Module& module : run.profile.modules) {
        for (const InstructionCount& instruction : module.instructions) {
            generated += module.path.empty() && module.generated.front().address % 4096 == 0 ? instruction.count : 0;
        }
    }
    EXPECT_GE(generated, 2 * 500);
    EXPECT_LT(run.profile.modules.size(), 70);
    EXPECT_EQ(Costs(run).of_roots(), total_instructions(run.profile));
}

TEST(Patterns, NameACxxFunctionToStopAt) {
    const Guest guest = build_firmware(cortex_m3(), {{"main.cpp", R"(volatile int sink;
        struct Ring { __attribute__((noipa)) static void push(int) { sink = 1; } };
        int main() { Ring::push(1); return 3; })"}});
    EXPECT_EQ(record_once(guest).status, 3);
    EXPECT_EQ(record_once(guest, {"--stop-at", "push"}).status, 0);
}

class Options : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(Options, linux_toolchains());

const std::string ring_source = R"(#include <cstring>
char text[4096] = "some text";
volatile long sink;
namespace app { template <typename T> struct Ring {
    __attribute__((noipa)) void push(T n) { for (T i = 0; i < n; i++) sink = sink + (text[i * 64] ? strlen(text) : 1); }
}; }
__attribute__((noipa)) void outside(int n) { while (n--) text[n * 64 % 4096 + 32] = n > 3 ? 0 : sink; }
int main() {
    app::Ring<int> ring;
    for (int round = 0; round < 20; round++) { outside(50); ring.push(round); }
})";

// `record` runs both recorders, and demands equal profiles.
TEST_P(Options, ToggleCollectAndCachesAgreeWithTheReference) {
    const Guest guest = build_guest(GetParam(), {{"main.cpp", ring_source}}, {"-O2"});
    const std::string push = "_ZN3app4RingIiE4pushEi";
    const Recording whole = record(guest, {"--D1=1024,2,32", "--I1=256,2,16", "--LL=4096,1,64"});
    const Recording part = record(guest, {"--toggle-collect", "push", "--D1=512,8,64", "--I1=64,4,16"});
    EXPECT_EQ(Costs(part).calls(push), 20);
    EXPECT_EQ(total_instructions(part.profile), Costs(whole).inclusive(push));
    EXPECT_EQ(Costs(part).self("_Z7outsidei"), 0);
}

} // namespace
} // namespace emucov::test
