#pragma once

#include "report/locstats/statistics.hpp"

#include <algorithm>
#include <map>
#include <span>

namespace emucov::locstats {

/// Tells how many instructions were executed in any range of addresses of one program.
class ExecutionCounts {
public:
    ExecutionCounts() = default;
    explicit ExecutionCounts(const std::map<std::uint64_t, std::uint64_t>& counts) {
        for (const auto& [address, count] : counts) {
            addresses_.push_back(address);
            sums_.push_back(sums_.back() + count);
        }
    }

    [[nodiscard]] bool known() const { return !addresses_.empty(); }

    [[nodiscard]] std::uint64_t within(std::span<const AddressRange> ranges) const {
        std::uint64_t count = 0;
        for (const AddressRange& range : ranges) {
            count += before(range.end) - before(range.begin);
        }
        return count;
    }

private:
    [[nodiscard]] std::uint64_t before(std::uint64_t address) const {
        return sums_[std::ranges::lower_bound(addresses_, address) - addresses_.begin()];
    }

    std::vector<std::uint64_t> addresses_;
    std::vector<std::uint64_t> sums_{0};
};

/// Counts as version 9 of `llvm-dwarfdump --statistics` does, oddities included, so that the two can be compared.
Histogram count_as_llvm(const VariableInfo& info, const Options& options);

/// Measures what a debugger really finds: named variables, in code that was linked, each byte once.
void count_linked_code(const VariableInfo& info, const Options& options, const ExecutionCounts& execution,
                       Statistics& statistics);

// The two counters share these.

std::uint64_t size_of(std::span<const AddressRange> ranges);
bool is_chosen(const Options& options, const VariableInfo& info, DebugVariable::Kind kind, std::uint32_t scope);
bool is_ignored(const Options& options, const LocationEntry& location);

} // namespace emucov::locstats
