#include "support/files.hpp"
#include "tests/support/recording.hpp"

#include <gtest/gtest.h>

#include <map>
#include <sstream>

namespace emucov::test {
namespace {

// No C library and hardly any stack, so that both tools see the same addresses.
constexpr const char* kernel = R"(
enum { WORDS = 1 << 18 };
static volatile unsigned table[WORDS];
static unsigned char source[40000], copy[40000];
typedef struct __attribute__((packed)) { unsigned char pad[61]; unsigned long value; } Straddling;

static void stream(void) {
    for (unsigned index = 0; index < WORDS; index += 4) { table[index] = index; }
}
static unsigned scatter(unsigned seed, unsigned mask) {
    unsigned total = 0;
    for (int step = 0; step < 20000; ++step) {
        seed = seed * 1664525 + 1013904223;
        total += table[(seed >> 8) & mask];
        table[(seed >> 12) & mask] = total;
        __asm__("incl %0" : "+m"(table[(seed >> 14) & mask]));
    }
    return total;
}
static unsigned long straddle(void) {
    unsigned long total = 0;
    for (int index = 0; index < 10000; ++index) { total += ((volatile Straddling *)table)[index].value; }
    return total;
}
static void repeat(void) {
    void *from = source, *to = copy;
    unsigned long count = sizeof copy / 8;
    __asm__ volatile("rep movsq" : "+S"(from), "+D"(to), "+c"(count) : : "memory");
}
/* 70 KB of instructions of 7 bytes, some of which lie across two lines. */
static __attribute__((noinline)) void sprawl(void) {
    __asm__ volatile(".rept 10000; addq $0x12345678, %%rcx; .endr" : : : "rcx", "cc");
}
__attribute__((force_align_arg_pointer)) void _start(void) {
    for (unsigned round = 0; round < 3; ++round) {
        stream();
        sprawl();
        table[0] = scatter(round, WORDS - 1) + scatter(round, 16383) + straddle();
        sprawl();
        repeat();
        sprawl();
    }
    __asm__ volatile("syscall" : : "a"(231), "D"(0));
}
)";

/// The totals in a Cachegrind file, by event.
std::map<std::string, double> read_summary(const std::string& text) {
    const auto line_after = [&](const std::string& label) {
        const std::size_t start = text.find(label) + label.size();
        return std::istringstream(text.substr(start, text.find('\n', start) - start));
    };
    std::istringstream names = line_after("\nevents:");
    std::istringstream totals = line_after("\nsummary:");
    std::map<std::string, double> summary;
    for (std::string name; names >> name;) {
        totals >> summary[name];
    }
    return summary;
}

void expect_cachegrinds_misses(const Arguments& caches) {
    constexpr double tolerance = 0.02;
    const Guest guest = build_c(x86_64(), kernel, {"-O2", "-static", "-nostdlib"});
    output_of(Arguments{"valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=cachegrind.out"} +
              caches + Arguments{guest.program});
    const auto cachegrind = read_summary(read_file(scratch() / "cachegrind.out"));

    const Recording recording = record_once(guest, Arguments{"--cache-sim"} + caches);
    ASSERT_EQ(recording.status, 0) << recording;
    CacheMisses total;
    for (const MissCount& each : recording.module().misses) {
        total += each.misses;
    }
    const std::map<std::string, std::uint64_t> misses{
        {"I1mr", total.first_level_fetches}, {"D1mr", total.first_level_reads}, {"D1mw", total.first_level_writes},
        {"ILmr", total.last_level_fetches},  {"DLmr", total.last_level_reads},  {"DLmw", total.last_level_writes},
    };
    for (const auto& [event, count] : misses) {
        EXPECT_GT(cachegrind.at(event), 1000) << event;
        EXPECT_NEAR(count, cachegrind.at(event), cachegrind.at(event) * tolerance) << event;
        testing::Test::RecordProperty(event, std::to_string(count / cachegrind.at(event)));
    }
}

TEST(Cachegrind, HasTheSameMissesInUsualCaches) {
    expect_cachegrinds_misses({"--I1=32768,8,64", "--D1=32768,8,64", "--LL=524288,16,64"});
}

TEST(Cachegrind, HasTheSameMissesInSmallCaches) {
    expect_cachegrinds_misses({"--I1=4096,1,32", "--D1=8192,2,32", "--LL=196608,3,128"});
}

} // namespace
} // namespace emucov::test
