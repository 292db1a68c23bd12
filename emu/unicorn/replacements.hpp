#pragma once

// Unicorn's API has no way to follow translation, its hooks are slow or inexact where emucov needs them most, and it
// computes some things wrongly. But libunicorn.so exports QEMU's internal functions and calls them through its global
// offset table, so a function of the same name in the executable takes their place. The files that include this hold
// such replacements. The layouts that they rely on are those of release 2.1.2; the engine refuses any other.
//
// QEMU leaves a failed fetch or access by longjmp, so no replacement may own anything that needs destroying.

#include "support/error.hpp"

#include <dlfcn.h>

#include <cstdint>

namespace emucov {

/// Unicorn's own function or variable of a name, as a pointer of any type.
class Original {
public:
    explicit Original(const char* name) : address_(dlsym(RTLD_NEXT, name)) {
        if (address_ == nullptr) {
            fail("this libunicorn.so does not export {}; emucov needs a build that does, such as conda-forge's", name);
        }
    }

    template <typename Thing>
    operator Thing*() const {
        return reinterpret_cast<Thing*>(address_);
    }

private:
    void* address_;
};

/// The start of QEMU's float_status.
struct FloatStatus {
    static constexpr std::int8_t nearest_even = 0;
    static constexpr std::uint8_t inexact = 32;

    std::int8_t tininess_detection;
    std::int8_t rounding;
    std::uint8_t raised;
    std::int8_t extended_precision;
    bool flushes_results;
    bool flushes_inputs;
};

} // namespace emucov
