// Coroutines in optimised code. Each count is worked out from the guest's source.

#include "tests/model/marked_verdicts.hpp"

namespace emucov::test {
namespace {

TEST(OptimisedCoroutines, RunWhatFollowsASuspensionOnlyIfTheyAreResumed) {
    const std::string source = R"(
#include <coroutine>
volatile int sink, resumes = RESUMES;
__attribute__((noinline)) void use(int value) { sink = value; }
struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<> handle;
};
Task work() {
    use(1); // before
    co_await std::suspend_always{};
    use(2); // after
}
int main() {
    Task task = work();
    if (resumes)
        task.handle.resume();
    task.handle.destroy();
}
)";
    for (const char* compiler : {"g++", "clang++-19"}) {
        SCOPED_TRACE(compiler);
        const Model dropped = measure_built_by({compiler, "-std=c++20", "-O2", "-DRESUMES=0"}, "main.cpp", source);
        EXPECT_EQ(count_of(dropped, "// before"), 1);
        EXPECT_EQ(line_with(dropped, "// after").state(), LineState::Missed);
        const Model resumed = measure_built_by({compiler, "-std=c++20", "-O2", "-DRESUMES=1"}, "main.cpp", source);
        EXPECT_EQ(count_of(resumed, "// before"), 1);
        EXPECT_EQ(count_of(resumed, "// after"), 1);
    }
}

} // namespace
} // namespace emucov::test
