#pragma once

#include "report/model.hpp"
#include "report/verdicts/source_tally.hpp"

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace emucov {

/// The source side of the model while binaries are being added to it. Files are indices into the SourceCatalog, and
/// instructions are still known by their address.
struct Tally {
    struct TalliedFunction {
        Function function;
        std::vector<Location> bodies; ///< `module` is an index into Model::binaries.
        bool linked = false;          ///< Whether some binary has a copy of it.
        bool ran = false;             ///< Whether any part of it did, even if no entry was seen.
        bool discarded = false;       ///< Whether some linker dropped a copy of it.
        bool is_described = false;    ///< Whether some binary's DWARF has it under this name and line.
    };

    struct TalliedBranch {
        Location site;
        std::uint32_t file = 0;
        std::uint32_t line = 0;
        Branch branch;
    };

    struct File {
        SourceTally source;
        /// The functions that a compiler removed unused. With no code to go by, more of their statements count than
        /// should, so they stand only where no other binary has the function.
        SourceTally unused;
        /// The counts of the line table, for the functions that were not parsed.
        std::unordered_map<std::uint32_t, std::uint64_t> line_counts;
        /// The same for the code of a parsed function that lies outside its body, such as a member's default
        /// initialiser or a file that the body includes. It counts unless it lies in another parsed function.
        std::unordered_map<std::uint32_t, std::uint64_t> outside_counts;
        bool has_optimised_code = false;
        std::set<std::uint32_t> discarded_lines;
        /// By line, and by a name that is the same for all architectures and compilers.
        std::map<std::pair<std::uint32_t, std::string>, TalliedFunction> functions;
    };

    std::map<std::uint32_t, File> files; ///< Only those in scope.
    std::vector<TalliedBranch> branches;
    std::map<std::pair<std::uint32_t, std::uint32_t>, UnparsedFunction> unparsed; ///< By file and line.
    std::set<std::string> folded; ///< For each body that ran and that several functions share, their names.
};

} // namespace emucov
