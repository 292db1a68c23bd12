#pragma once

#include "report/model/build.hpp"
#include "report/model/sources.hpp"
#include "report/model/tally.hpp"
#include "report/model/tests.hpp"

#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace emucov {

/// A model under construction. Its instructions and routines number files as `catalog` does.
struct Draft {
    explicit Draft(const ModelOptions& chosen) : options(chosen), catalog(chosen) {}

    const ModelOptions& options;
    SourceCatalog catalog;
    Model model;
    Tally tally;
    TestCountIndex test_counts; ///< Of the binary that is being read.
    std::vector<TestLine> test_lines;
    std::vector<bool> stubs; ///< For each of Model::routines, whether it is a PLT entry or a veneer.
    std::vector<std::string> without_debug_information;
    /// The functions in scope so far, if there is a baseline. Linking changes neither a function's architecture nor its
    /// symbol, size, file and first line, so these tell that an object's function is in a program already.
    std::set<std::tuple<std::string, std::string, std::uint64_t, std::uint32_t, std::uint32_t>> known_functions;
};

/// Decodes the last of the draft's binaries, gives its instructions their counts and lines, and adds it to the tally.
/// `call_targets` is sorted. A system library's lines are read only if the options may show them.
void read_binary(Draft& draft, const Module& module, const std::vector<std::uint64_t>& call_targets,
                 bool is_system_library);

} // namespace emucov
