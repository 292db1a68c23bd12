#pragma once

#include <ucontext.h>

#include <cstdint>

namespace emucov {

/// Whether the host can read this byte. It cannot in a page of a file mapping that lies past the file's end. If there
/// may be such a page, the handler for SIGBUS must call `take_over_probe_fault`.
bool is_backed(const std::uint8_t* byte);

/// From a signal handler: if `is_backed` caused the fault, makes it return false.
bool take_over_probe_fault(ucontext_t& context);

} // namespace emucov
