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

TEST(OptimisedCoroutines, InRustCoverNothingAfterAnAwaitThatIsStillPending) {
    const Model model = measure_built_by({"rustc", "--edition=2021", "-Copt-level=2"}, "main.rs", R"(
use std::{future::Future, hint::black_box, pin::Pin, sync::Arc, task::*};
struct Pause;
impl Future for Pause {
    type Output = ();
    fn poll(self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if black_box(false) { Poll::Ready(()) } else { Poll::Pending }
    }
}
struct Idle;
impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}
async fn work(x: u32) -> u32 {
    let y = black_box(x) + 2; // before
    Pause.await;
    let z = y * 3; // after: a statement
    if z > 100 { // after: a test
        return 7;
    }
    z + 1 // after: the result
}
fn main() {
    let waker = Waker::from(Arc::new(Idle));
    let mut task = Box::pin(work(black_box(1)));
    black_box(black_box(task.as_mut()).poll(&mut Context::from_waker(&waker)).is_pending());
}
)");
    EXPECT_EQ(count_of(model, "// before"), 1);
    for (const char* marker : {"// after: a statement", "// after: a test", "// after: the result"}) {
        EXPECT_EQ(count_of(model, marker), 0) << marker;
    }
}

TEST(AsyncFunctions, ThatNothingPollsHaveABodyThatIsNotCovered) {
    for (const char* level : {"-Copt-level=0", "-Copt-level=2"}) {
        const Model model = measure_built_by({"rustc", "--edition=2021", level}, "main.rs", R"(
async fn work(count: usize) -> usize {
    let more = count * 3; // first
    more + 1 // last
}
fn main() {
    let _task = work(std::env::args().count());
}
)");
        EXPECT_EQ(count_of(model, "// first"), 0) << level;
        EXPECT_EQ(count_of(model, "// last"), 0) << level;
    }
}

} // namespace
} // namespace emucov::test
