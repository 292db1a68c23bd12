#pragma once

#include "report/model.hpp"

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
        std::vector<Location> bodies;        ///< `module` is an index into Model::binaries.
        std::set<std::uint32_t> first_lines; ///< Those that run whenever it is entered.
        std::uint64_t inlined_entries = 0;
        std::uint32_t opening_line = 0; ///< That of its opening brace; 0 if unknown.
        bool linked = false;            ///< Whether some binary has a copy of it.
        bool ran = false;               ///< Whether any part of it did, even if no entry was seen.
        bool discarded = false;         ///< Whether some linker dropped a copy of it.
    };

    struct TalliedBranch {
        Location site;
        std::uint32_t file = 0;
        std::uint32_t line = 0;
        Branch branch;
    };

    struct File {
        std::unordered_map<std::uint32_t, std::uint64_t> line_counts;
        /// For lines that declare a variable and have no code: how often control passed them.
        std::map<std::uint32_t, std::uint64_t> declaration_counts;
        std::set<std::uint32_t> discarded_lines;
        /// By line, and by a name that is the same for all architectures and compilers.
        std::map<std::pair<std::uint32_t, std::string>, TalliedFunction> functions;
    };

    std::map<std::uint32_t, File> files; ///< Only those in scope.
    std::vector<TalliedBranch> branches;
    std::set<std::string> folded; ///< For each body that ran and that several functions share, their names.
};

} // namespace emucov
