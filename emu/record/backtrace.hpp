#pragma once

#include "emu/record/call_tracker.hpp"
#include "emu/record/code_map.hpp"
#include "loader/symbolizer.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace emucov {

/// Turns guest addresses into function names and source lines for messages. It reads a file's DWARF when first asked
/// about that file.
class AddressDescriber {
public:
    explicit AddressDescriber(const CodeMap& code) : code_(code) {}

    /// See Machine::describe and Machine::backtrace.
    std::string describe(std::uint64_t address);
    std::string backtrace(std::uint64_t address, CallTracker& graph);
    void name_function(std::uint64_t entry, std::string name) { names_[entry] = std::move(name); }

private:
    /// Describes the address, and then each call site through which its code was inlined.
    std::vector<std::string> positions(std::uint64_t address);

    const CodeMap& code_;
    std::map<const ElfFile*, Symbolizer> symbolizers_;
    std::map<std::uint64_t, std::string> names_; ///< By entry address. They replace the names of symbols.
};

} // namespace emucov
