#pragma once

#include "loader/variables.hpp"
#include "report/model.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace emucov::locstats {

inline constexpr std::array bucket_names = {"0%",        "(0%,10%)",  "[10%,20%)",  "[20%,30%)",
                                            "[30%,40%)", "[40%,50%)", "[50%,60%)",  "[60%,70%)",
                                            "[70%,80%)", "[80%,90%)", "[90%,100%)", "100%"};

struct Options {
    bool only_variables = false;
    bool only_parameters = false;
    bool ignore_inlined = false;
    bool ignore_entry_values = false;
    std::size_t top = 10; ///< The length of the lists of the worst; 0 for all.
};

/// Variables by the share of their scope's bytes at which they have a location.
struct Histogram {
    std::array<std::uint64_t, bucket_names.size()> samples{};
    std::uint64_t variables = 0;
    Ratio mean;  ///< The mean of the variables' shares.
    Ratio bytes; ///< Summed over the variables.

    /// Counts a variable, but does not add to `bytes`, because LLVM sums the bytes of a different set of variables.
    void count(Ratio share);
};

/// A variable of the source, or all those of a function, summed over its copies.
struct Loss {
    std::string name;
    std::string function; ///< Empty for a function.
    std::string file;
    std::uint32_t line = 0;
    std::uint64_t samples = 0; ///< Copies of variables.
    Ratio bytes;
    Ratio executed;
    std::vector<AddressRange> ranges; ///< Where it is in scope and has no location. Sorted and disjoint.
};

struct Ranking {
    std::vector<Loss> worst;
    std::size_t left_out = 0;
};

/// Locations that use an entry value, and those of them that calls describe.
struct EntryValueCounts {
    std::uint64_t locations = 0;
    std::uint64_t recoverable = 0;
    std::uint64_t always_recoverable = 0;
};

struct Statistics {
    std::string program;
    Histogram llvm;   ///< As `llvm-dwarfdump --statistics` counts.
    Histogram linked; ///< The named variables of linked code. The members below count these too.
    EntryValueCounts entry_values;
    std::optional<Ratio> executed; ///< Instructions that ran in a variable's scope; empty without a profile.
    Ranking functions;
    Ranking variables;
};

/// The statistics of each program, weighted by those of the profiles that ran it. Throws an Error if a program has no
/// usable debug information, or if there are profiles and none is of any of the programs.
std::vector<Statistics> measure(const std::vector<std::filesystem::path>& programs,
                                const std::vector<std::filesystem::path>& profiles, const Options& options);

} // namespace emucov::locstats
