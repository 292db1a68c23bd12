// C++ code that has few instructions of its own, or none. Each verdict is worked out from the guest's source.

#include "tests/model/marked_verdicts.hpp"

namespace emucov::test {
namespace {

TEST(Handlers, ThatOnlyJumpStayInTheTotalAndAreToldApart) {
    const std::string source = R"(
volatile int kind = 1;
__attribute__((noinline)) int risky(int value) {
    if (value == 1) throw 1L;
    if (value == 2) throw 2;
    return value;
}
__attribute__((noinline)) int attempt(int value) {
    try {
        return risky(value); // ran
    } catch (int) { // missed
        return -1; // missed
    } catch (long) { // ran
        kind = 1; // ran
        return -2; // ran
    }
}
__attribute__((noinline)) void repeat(int times) {
    for (int round = 0; round < times; ++round) {
        try {
            risky(round + 3); // ran
        } catch (...) { // missed
            break; // missed
        }
    }
}
int main() {
    repeat(kind);
    return attempt(kind) + 2; // ran
}
)";
    for (const char* compiler : {"g++", "clang++-19"}) {
        for (const char* level : {"-O0", "-O2"}) {
            SCOPED_TRACE(fmt::format("{} {}", compiler, level));
            expect_marked_verdicts(measure_built_by({compiler, level}, "main.cpp", source));
        }
    }
}

TEST(Lambdas, ThatLeftNoLineStayInTheTotal) {
    const Model model = measure_built_by({"g++", "-Os"}, "main.cpp", R"(
#include <algorithm>
#include <vector>
__attribute__((noipa)) void order(std::vector<int>& values) {
    std::sort(values.begin(), values.end(), [](int a, int b) {
        return a > b; // never
    });
    if constexpr (sizeof(int) == 3) {
        std::sort(values.begin(), values.end(), [](int a, int b) {
            return a < b; // no statement
        });
    }
}
int main() {
    std::vector<int> none;
    order(none);
}
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(count_of(model, "// never"), 0);
    EXPECT_EQ(model.totals.functions.total, 3);
    EXPECT_EQ(model.totals.functions.covered, 2);
}

TEST(Lambdas, AreNotMissedIfOnlyTheRemainderOfAVectorLoopRanThem) {
    const std::string source = R"(
#include <numeric>
#include <vector>
__attribute__((noinline)) int sum(const std::vector<int>& values) {
    return std::accumulate(values.begin(), values.end(), 0, [](int total, int x) {
        return total + x * x; // ran
    });
}
int main(int count, char**) { return sum(std::vector<int>(count + 2, 1)) - 3; }
)";
    expect_marked_verdicts(measure_built_by({"clang++-19", "-O2"}, "main.cpp", source));
    expect_marked_verdicts(measure_built_by({"g++", "-O3"}, "main.cpp", source));
}

} // namespace
} // namespace emucov::test
