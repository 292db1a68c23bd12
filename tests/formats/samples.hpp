#pragma once

#include "tests/support/guests.hpp"
#include "tests/support/process.hpp"

#include <nlohmann/json.hpp>

#include <string>

namespace emucov::test {

/// AArch64 assembly with no library, in kernel.S, so that each of its numbers can be worked out by hand.
/// `_start` has 8 instructions and calls `copy` (5) once a round; `unused` (2) never runs. Ir is 4 + 9 a round.
/// A round reads 4, 8 and 8 bytes and writes 1.
Guest kernel(int rounds = 1000);
extern const std::string kernel_source;

/// C at -O0 for AArch64, in main.c. Of the 4 functions that are linked, `never` is not called; the linker discards
/// `dropped`. With an argument, the line marked "negative" runs too.
Guest sample(const Toolchain& toolchain = aarch64(), const Arguments& flags = {});
extern const std::string sample_source;

/// C whose file name, source text and symbol are full of markup.
Guest marked_up();
extern const std::string marked_up_file;
extern const std::string marked_up_symbol;

/// Runs a guest, which must succeed, so that `output_for` finds its profile.
void run(const Guest& guest, const Arguments& options = {}, const Arguments& arguments = {});

/// The standard output of an emucov command that must succeed and warn of nothing.
std::string output_for(const Arguments& arguments);

nlohmann::json json_report(const Arguments& options = {});

/// The text with each run of spaces as one, and none at the start of a line.
std::string squeezed(const std::string& text);

/// The element of a list whose member has this value. Throws if there is none.
const nlohmann::json& element_with(const nlohmann::json& list, const std::string& key, const nlohmann::json& value);

} // namespace emucov::test
