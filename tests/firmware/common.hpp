#pragma once

#include "tests/support/firmware.hpp"
#include "tests/support/recording.hpp"

#include <gmock/gmock.h>

#include <string>

namespace emucov::test {

using testing::HasSubstr;
using testing::Not;

inline constexpr int crashed = 139;
inline constexpr int gave_up = 124;
inline constexpr int refused = 125;

/// A file of tests/firmware/guests.
SourceFile guest_file(const std::string& name);

/// A vendor-style Cortex-M3 image from a main.c that has the usual headers. Built with -O1.
Guest semihosted(const std::string& source, const Arguments& flags = {}, const Toolchain& toolchain = cortex_m3());
/// The same with no semihosting, and with flash where an STM32 has it.
Guest standalone(const std::string& source, const Arguments& flags = {}, const Toolchain& toolchain = cortex_m3());

/// "main.c:N", for the line of such a source that holds the marker.
std::string place_of(const std::string& source, const std::string& marker);

/// The option that names a board file with this text.
Arguments board(const std::string& text);

std::uint64_t address_of(const Guest& guest, std::string_view symbol);

} // namespace emucov::test
