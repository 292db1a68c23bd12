#pragma once

// How `--tests auto` recognises the tests of common frameworks, without debug information.
//
// A test's symbol seldom gives the name that its framework prints, and says nothing of its fixture. But each framework
// calls some function with a description of the test that it is about to run. For the C++ frameworks that is a virtual
// function of the reporter, which no optimiser removes, and another one marks the end. This file knows those functions
// and where the descriptions keep the name. TestRecorder does the rest.

#include "emu/engine/engine.hpp"
#include "emu/record/block.hpp"
#include "targets/target.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace emucov {

/// What entering a function means for the tests.
enum class TestEvent : std::uint8_t {
    None,
    TestFunction, ///< A test starts, and ends when the function returns or is unwound.
    Start,        ///< A test starts, and lasts until `End` or the next `Start`.
    End,
    RustTestList, ///< The arguments list the tests.
    GoTest,       ///< A test starts on the running goroutine.
    GoSubtest,    ///< The running goroutine has been started by a test, or is about to become one.
    GoSchedule,   ///< The thread is about to run the goroutine in the first argument.
    GoExit,       ///< The running goroutine ends.
    GoTestsEnd,
};

/// Reads the arguments of the function that the guest is entering, and what they point to. What is not mapped reads as
/// 0 or as an empty text.
class GuestArguments {
public:
    GuestArguments(Engine& engine, const Block& entry) : engine_(engine), entry_(entry) {}

    [[nodiscard]] const Block& entry() const { return entry_; }
    [[nodiscard]] unsigned word_size() const { return entry_.file->target().word_size; }
    [[nodiscard]] std::uint64_t argument(unsigned index) const;
    [[nodiscard]] std::uint64_t first_go_argument() const;
    /// The word at `address + index * word_size()`.
    [[nodiscard]] std::uint64_t word(std::uint64_t address, std::uint64_t index = 0) const;
    [[nodiscard]] std::string text(std::uint64_t address, std::uint64_t size) const;
    [[nodiscard]] std::string c_string(std::uint64_t address) const;
    /// Reads a std::string of libstdc++ or libc++, and advances `address` past it.
    [[nodiscard]] std::string std_string(std::uint64_t& address) const;

private:
    Engine& engine_;
    const Block& entry_;
};

/// A function that a test framework calls.
struct FrameworkFunction {
    TestEvent event = TestEvent::None;
    /// For the events that start a test: its name, or an empty text if the call is not what it seemed.
    std::string (*read_name)(const GuestArguments& call) = nullptr;
};

/// Recognises the function that starts with this block.
FrameworkFunction recognise_framework_function(const Block& entry);

struct RustTest {
    std::uint64_t function = 0; ///< Its run-time address.
    std::string name;
};

/// Reads the list for a RustTestList event.
std::vector<RustTest> read_rust_tests(const GuestArguments& call);

} // namespace emucov
