#include "report/locstats/statistics.hpp"

#include "profile/file.hpp"
#include "report/locstats/counters.hpp"
#include "report/model/notes.hpp"
#include "support/error.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <map>

namespace emucov::locstats {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<const VariableInfo> usable_variables(const ElfFile& file, const std::string& name) {
    std::unique_ptr<const VariableInfo> info;
    try {
        info = read_variables(file);
    } catch (const Error& error) {
        fail("the debug information of {} is damaged ({})", name, error.what());
    }
    if (!info) {
        fail("{} has no debug information; compile it with -g and do not strip it", name);
    }
    if (!info->missing_split_files.empty()) {
        fail("cannot find {}, which holds debug information of {}", printable(name_some(info->missing_split_files)),
             name);
    }
    if (info->variables.empty()) {
        fail("{} has no debug information on local variables or parameters; compile it with -g, not -g1", name);
    }
    return info;
}

/// Programs are known by their content, so a build may have been moved or renamed since it ran.
std::vector<ExecutionCounts> read_executions(const std::vector<std::shared_ptr<const ElfFile>>& files,
                                             const std::vector<fs::path>& profiles) {
    std::vector<std::map<std::uint64_t, std::uint64_t>> counts(files.size());
    for (const fs::path& path : profiles) {
        for (const Module& module : read_profile(path).modules) {
            for (std::size_t index = 0; index < files.size(); ++index) {
                if (module.hash != files[index]->hash()) {
                    continue;
                }
                for (const InstructionCount& instruction : module.instructions) {
                    counts[index][instruction.address] += instruction.count;
                }
            }
        }
    }
    return {counts.begin(), counts.end()};
}

} // namespace

std::uint64_t size_of(std::span<const AddressRange> ranges) {
    std::uint64_t size = 0;
    for (const AddressRange& range : ranges) {
        size += range.end - range.begin;
    }
    return size;
}

bool is_chosen(const Options& options, const VariableInfo& info, DebugVariable::Kind kind, std::uint32_t scope) {
    const std::uint32_t copy = info.scopes[scope].copy;
    const bool inlined = copy != no_entry && info.scopes[copy].kind == VariableScope::Kind::Inlined;
    return !(options.only_variables && kind != DebugVariable::Kind::Local) &&
           !(options.only_parameters && kind != DebugVariable::Kind::Parameter) && !(options.ignore_inlined && inlined);
}

bool is_ignored(const Options& options, const LocationEntry& location) {
    return options.ignore_entry_values && location.entry_value != EntryValue::NotUsed;
}

void Histogram::count(Ratio share) {
    constexpr std::uint64_t tenths = 10;
    constexpr std::uint64_t whole = 1'000'000'000;
    ++variables;
    mean.total += whole;
    if (share.covered == 0) {
        ++samples.front();
    } else if (share.covered >= share.total) {
        ++samples.back();
        mean.covered += whole;
    } else {
        ++samples[1 + static_cast<std::size_t>(__uint128_t{share.covered} * tenths / share.total)];
        // Rounding up here keeps the mean of a third and two thirds at 50.0% when that is rounded down.
        mean.covered += static_cast<std::uint64_t>((__uint128_t{share.covered} * whole - 1) / share.total) + 1;
    }
}

std::vector<Statistics> measure(const std::vector<fs::path>& programs, const std::vector<fs::path>& profiles,
                                const Options& options) {
    std::vector<std::shared_ptr<const ElfFile>> files;
    std::ranges::transform(programs, std::back_inserter(files), ElfFile::open);
    const std::vector<ExecutionCounts> executions = read_executions(files, profiles);
    std::vector<Statistics> results;
    for (std::size_t index = 0; index < programs.size(); ++index) {
        const std::string name = printable(programs[index].string());
        const auto info = usable_variables(*files[index], name);
        if (!profiles.empty() && !executions[index].known()) {
            const std::string complaint = fmt::format("none of the profiles ran this build of {}", name);
            if (std::ranges::none_of(executions, &ExecutionCounts::known)) {
                fail("{}", complaint);
            }
            warn("{}", complaint);
        }
        Statistics statistics{.program = programs[index].string(), .llvm = count_as_llvm(*info, options)};
        count_linked_code(*info, options, executions[index], statistics);
        results.push_back(std::move(statistics));
    }
    return results;
}

} // namespace emucov::locstats
