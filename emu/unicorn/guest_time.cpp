// ARM's generic timer and its cycle counter are system registers, whose accessors in QEMU ask for the virtual clock.
// Unicorn answers with the host's clock, in an inline function that cannot be replaced. So the helpers that call the
// accessors are replaced, and while one of them runs, `clock_gettime` gives the guest's time.

#include "emu/unicorn/internals.hpp"
#include "emu/unicorn/replacements.hpp"

#include <ctime>

namespace emucov {
namespace {

constexpr std::uint64_t nanoseconds_per_second = 1'000'000'000;

/// Where translated code called the helper that is running, or 0.
thread_local std::uintptr_t accessor_retaddr = 0;

class InAccessor {
public:
    explicit InAccessor(void* retaddr) {
        accessor_retaddr = Internals::current().guest_time ? reinterpret_cast<std::uintptr_t>(retaddr) : 0;
    }
    InAccessor(const InAccessor&) = delete;
    InAccessor& operator=(const InAccessor&) = delete;
    ~InAccessor() { accessor_retaddr = 0; }
};

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): `Value` is a type.
#define EMUCOV_REPLACE_ACCESSORS(suffix, Value)                                                                        \
    Value helper_get_cp_reg##suffix(void* env, void* description) {                                                    \
        static Value (*const original)(void*, void*) = Original("helper_get_cp_reg" #suffix);                          \
        const InAccessor scope(__builtin_return_address(0));                                                           \
        return original(env, description);                                                                             \
    }                                                                                                                  \
    void helper_set_cp_reg##suffix(void* env, void* description, Value value) {                                        \
        static void (*const original)(void*, void*, Value) = Original("helper_set_cp_reg" #suffix);                    \
        const InAccessor scope(__builtin_return_address(0));                                                           \
        original(env, description, value);                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

EMUCOV_REPLACE_ACCESSORS(_arm, std::uint32_t)
EMUCOV_REPLACE_ACCESSORS(64_arm, std::uint64_t)
EMUCOV_REPLACE_ACCESSORS(64_aarch64, std::uint64_t)

int read_clock(clockid_t clock, timespec* time) noexcept asm("clock_gettime");
int read_clock(clockid_t clock, timespec* time) noexcept {
    if (accessor_retaddr == 0) {
        static const auto original = reinterpret_cast<int (*)(clockid_t, timespec*)>(dlsym(RTLD_NEXT, "clock_gettime"));
        return original(clock, time);
    }
    const std::uint64_t now = Internals::current().guest_time(accessor_retaddr);
    *time = {static_cast<time_t>(now / nanoseconds_per_second), static_cast<long>(now % nanoseconds_per_second)};
    return 0;
}

} // extern "C"

} // namespace emucov
