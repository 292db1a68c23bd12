#pragma once

#include "emu/record/call_graph.hpp"
#include "emu/record/code_map.hpp"
#include "loader/symbolizer.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace emucov {

/// Puts addresses into words for messages. It reads a file's DWARF when first asked about that file.
class Describer {
public:
    explicit Describer(const CodeMap& code) : code_(code) {}

    /// See Machine::describe and Machine::backtrace.
    std::string describe(std::uint64_t address);
    std::string backtrace(std::uint64_t address, CallGraph& graph);

private:
    /// One text for the address, then one for each call that it was inlined through.
    std::vector<std::string> positions(std::uint64_t address);

    const CodeMap& code_;
    std::map<const ElfFile*, Symbolizer> symbolizers_;
};

} // namespace emucov
