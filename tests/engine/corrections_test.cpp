// Instructions that Unicorn computes wrongly, in the cases that random ones seldom meet.

#include "tests/engine/bare_machine.hpp"
#include "tests/support/recording.hpp"

#include <unicorn/unicorn.h>

namespace emucov::test {
namespace {

void expect_as_on_the_host(const std::string& source) {
    const Guest guest = build_c(x86_64(), source, {"-O1", "-msse4.2", "-static", "-lm"});
    const std::string expected = output_of({guest.program});
    EXPECT_GT(expected.size(), 1000);
    EXPECT_EQ(record(guest).out, expected);
}

TEST(Corrections, LongDoublesKeepTheirRangeAndPrecision) {
    expect_as_on_the_host(R"(
        #include <math.h>
        #include <stdio.h>
        volatile long double values[] = {1.2345678901234567891L, -0.3L, 7.7e300L, 1e4000L, 1e-4940L, 3e-11L, 6.0L};
        int main(void) {
            for (int first = 0; first < 7; ++first) {
                const long double x = values[first];
                printf("%La %La %La %La %La %La %La\n", expl(x), logl(fabsl(x)), log1pl(x), log10l(fabsl(x)), logbl(x),
                       rintl(x), sqrtl(fabsl(x)));
                long double sine, cosine, tangent;
                __asm__("fsincos" : "=t"(cosine), "=u"(sine) : "0"(fmodl(x, 3)));
                __asm__("fptan; fstp %%st" : "=t"(tangent) : "0"(fmodl(x, 3)));
                printf("%La %La %La\n", sine, cosine, tangent);
                for (int second = 0; second < 7; ++second) {
                    const long double y = values[second];
                    printf("%La %La %La %La %La\n", fmodl(x, y), remainderl(x, y), atan2l(x, y), powl(fabsl(x), y),
                           ldexpl(x, second * 900));
                }
            }
        })");
}

TEST(Corrections, StringComparisonsAgreeInEveryMode) {
    expect_as_on_the_host(R"(
        #include <nmmintrin.h>
        #include <stdio.h>
        #include <stdlib.h>
        #define ONE(m) printf("%d %d %d%d%d%d %llx ", _mm_cmpistri(a, b, m), _mm_cmpestri(a, la, b, lb, m), \
            _mm_cmpistrc(a, b, m), _mm_cmpistro(a, b, m), _mm_cmpestrs(a, la, b, lb, m), \
            _mm_cmpestrz(a, la, b, lb, m), _mm_cmpistrm(a, b, m)[0] + _mm_cmpestrm(a, la, b, lb, m)[1]);
        #define FORMATS(m) ONE(m) ONE(m + 1) ONE(m + 2) ONE(m + 3)
        #define KINDS(m) FORMATS(m) FORMATS(m + 4) FORMATS(m + 8) FORMATS(m + 12)
        static __m128i text(int length) {
            char bytes[16] = {0};
            for (int index = 0; index < length && index < 16; ++index) bytes[index] = "aab\xf0"[rand() % 4];
            return _mm_loadu_si128((void*)bytes);
        }
        int main(void) {
            for (int round = 0; round < 60; ++round) {
                const __m128i a = text(rand() % (round % 2 ? 5 : 20)), b = text(rand() % 30);
                const int la = rand() % 24 - 4, lb = rand() % 24 - 4;
                KINDS(0) KINDS(16) KINDS(32) KINDS(48) KINDS(64) KINDS(80) KINDS(96) KINDS(112)
            }
        })");
}

TEST(Corrections, DotProductsAddInPairs) {
    expect_as_on_the_host(R"(
        #include <smmintrin.h>
        #include <stdio.h>
        #include <stdlib.h>
        static float any(void) { return (rand() % 2001 - 1000) / 7.0f; }
        int main(void) {
            for (int round = 0; round < 100; ++round) {
                const __m128 a = {any(), any(), any(), any()};
                const __m128d b = {-0.0, round % 2 ? any() : -0.0};
                printf("%a %a %a\n", _mm_dp_ps(a, a, 0xf1)[0], _mm_dp_ps(a, a, 0x72)[1], _mm_dp_pd(b, (__m128d){1, 1}, 0x32)[1]);
            }
        })");
}

TEST(Corrections, AtomicMaximumHasASign) {
    BareMachine machine(assemble(aarch64(), R"(.arch armv8.1-a
        mov x0, #0x20000000; mov w1, #-5; str w1, [x0]; mov w2, #3
        ldsmax w2, w3, [x0]; ldsminb w1, w4, [x0]; ldr w5, [x0]; svc 0)"),
                        RecorderKind::Blocks);
    machine.run();
    EXPECT_EQ(machine.reg(UC_ARM64_REG_X3), 0xfffffffb);
    EXPECT_EQ(machine.reg(UC_ARM64_REG_X4), 3);
    EXPECT_EQ(machine.reg(UC_ARM64_REG_X5), 0xfb);
}

TEST(Corrections, ComplexArithmeticThatWouldSpillOrFlushIsRefused) {
    for (const char* instruction :
         {"vcmla.f32 d0, d2, d4[0], #0", "vcmla.f16 q0, q1, q2, #90", "vcadd.f16 d0, d1, d2, #90"}) {
        BareMachine machine(
            assemble(a32(), fmt::format(".arch armv8.3-a; .fpu neon-fp-armv8; .arch_extension fp16; {}", instruction)),
            RecorderKind::Blocks);
        EXPECT_EQ(machine.run().reason, Stop::Reason::Unsupported) << instruction;
    }
}

} // namespace
} // namespace emucov::test
