#pragma once

#include "targets/cpu.hpp"

#include <cstdint>

namespace emucov::arm {

/// What one of QEMU's EXCP_* numbers means, on both ARM and AArch64.
constexpr Trap trap_for_interrupt(std::uint32_t interrupt) {
    enum Number : std::uint8_t {
        Undefined = 1,
        SupervisorCall = 2,
        PrefetchAbort = 3,
        DataAbort = 4,
        Breakpoint = 7,
        ExceptionExit = 8,
        NoCoprocessor = 17,
        InvalidState = 18,
        StackOverflow = 19,
        Unaligned = 22,
    };
    switch (interrupt) {
    case Undefined:
    case InvalidState:
        return Trap::Undefined;
    case SupervisorCall:
        return Trap::SystemCall;
    case PrefetchAbort:
        return Trap::FetchFault;
    // Permissions are checked by the engine, so alignment is the only cause left for an abort.
    case DataAbort:
    case Unaligned:
        return Trap::Misaligned;
    case Breakpoint:
        return Trap::Breakpoint;
    case ExceptionExit:
        return Trap::ExceptionReturn;
    case NoCoprocessor:
        return Trap::NoCoprocessor;
    case StackOverflow:
        return Trap::StackLimit;
    default:
        return Trap::Unknown;
    }
}

} // namespace emucov::arm
