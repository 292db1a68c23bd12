#include "profile/merge.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

namespace emucov {
namespace {

// For each kind of entry, `key_of` gives its sort key, and `absorb` adds to it another entry that has the same key.

auto key_of(const InstructionCount& entry) {
    return std::tuple(entry.address, entry.thumb, entry.size);
}
void absorb(InstructionCount& entry, const InstructionCount& other) {
    entry.count += other.count;
    entry.passes += other.passes;
}

auto key_of(const JumpCount& entry) {
    return std::pair(entry.from, entry.to);
}
void absorb(JumpCount& entry, const JumpCount& other) {
    entry.taken += other.taken;
}

auto key_of(const SelectCount& entry) {
    return entry.address;
}
void absorb(SelectCount& entry, const SelectCount& other) {
    entry.held += other.held;
    entry.failed += other.failed;
}

auto key_of(const CheckCount& entry) {
    return std::pair(entry.address, entry.value);
}
void absorb(CheckCount& entry, const CheckCount& other) {
    entry.count += other.count;
}

auto key_of(const MaskedTraffic& entry) {
    return entry.address;
}
void absorb(MaskedTraffic& entry, const MaskedTraffic& other) {
    entry.reads += other.reads;
    entry.writes += other.writes;
    entry.read_bytes += other.read_bytes;
    entry.written_bytes += other.written_bytes;
}

auto key_of(const MissCount& entry) {
    return entry.address;
}
void absorb(MissCount& entry, const MissCount& other) {
    entry.misses += other.misses;
}

auto key_of(const Call& entry) {
    return std::tie(entry.site, entry.origin, entry.callee);
}
void absorb(Call& entry, const Call& other) {
    entry.count += other.count;
    entry.inclusive += other.inclusive;
}

auto key_of(const StubCount& entry) {
    return std::tie(entry.origin, entry.instruction);
}
void absorb(StubCount& entry, const StubCount& other) {
    entry.count += other.count;
    entry.misses += other.misses;
}

auto key_of(const RangeCount& entry) {
    return std::pair(entry.address, entry.size);
}
void absorb(RangeCount& entry, const RangeCount& other) {
    entry.count += other.count;
    entry.passes += other.passes;
}

auto key_of(const TestModule& entry) {
    return entry.module;
}
void absorb(TestModule& entry, const TestModule& other);

std::string_view key_of(const TestCounts& entry) {
    return entry.name;
}
void absorb(TestCounts& entry, const TestCounts& other);

auto key_of(const StackUse& entry) {
    // A thread's own function is among the first few, after those with which its library starts it.
    std::array<Location, 6> outermost{};
    for (std::size_t index = 0; index < std::min(outermost.size(), entry.chain.size()); ++index) {
        outermost[index] = entry.chain[index].function;
    }
    return std::tuple(entry.kind, std::string_view(entry.variable), entry.number, outermost);
}
void absorb(StackUse& entry, const StackUse& other) {
    if (std::tie(other.bytes, other.chain, other.omitted) > std::tie(entry.bytes, entry.chain, entry.omitted)) {
        entry = other;
    }
}

std::string_view key_of(const std::string& entry) {
    return entry;
}
void absorb(std::string& /*entry*/, const std::string& /*other*/) {}

constexpr auto by_key = [](const auto& left, const auto& right) { return key_of(left) < key_of(right); };

template <typename Entry>
void add_up_neighbours(std::vector<Entry>& entries) {
    std::size_t kept = 0;
    for (std::size_t index = 0; index < entries.size(); ++index) {
        if (kept > 0 && key_of(entries[kept - 1]) == key_of(entries[index])) {
            absorb(entries[kept - 1], entries[index]);
        } else if (kept++ != index) {
            entries[kept - 1] = std::move(entries[index]);
        }
    }
    entries.resize(kept);
}

template <typename Entry>
void normalize_list(std::vector<Entry>& entries) {
    if (!std::is_sorted(entries.begin(), entries.end(), by_key)) {
        std::sort(entries.begin(), entries.end(), by_key);
    }
    add_up_neighbours(entries);
}

/// Both lists must be sorted.
template <typename Entry>
void merge_list(std::vector<Entry>& entries, const std::vector<Entry>& others) {
    const auto middle = entries.insert(entries.end(), others.begin(), others.end());
    std::inplace_merge(entries.begin(), middle, entries.end(), by_key);
    add_up_neighbours(entries);
}

void absorb(TestModule& entry, const TestModule& other) {
    merge_list(entry.ranges, other.ranges);
    merge_list(entry.jumps, other.jumps);
    merge_list(entry.selects, other.selects);
}

void absorb(TestCounts& entry, const TestCounts& other) {
    entry.runs += other.runs;
    entry.cost += other.cost;
    merge_list(entry.modules, other.modules);
}

void merge_module(Module& module, const Module& other) {
    module.path = std::min(module.path, other.path);
    module.cpu = std::min(module.cpu, other.cpu);
    merge_list(module.instructions, other.instructions);
    merge_list(module.jumps, other.jumps);
    merge_list(module.misses, other.misses);
    merge_list(module.selects, other.selects);
    merge_list(module.masked, other.masked);
    merge_list(module.checks, other.checks);
}

void renumber(Profile& profile, const std::vector<std::uint32_t>& numbers) {
    for (Call& call : profile.calls) {
        for (std::optional<Location>* place : {&call.site, &call.origin}) {
            if (*place) {
                (*place)->module = numbers.at((*place)->module);
            }
        }
        call.callee.module = numbers.at(call.callee.module);
    }
    for (StubCount& stub : profile.stubs) {
        stub.origin.module = numbers.at(stub.origin.module);
        stub.instruction.module = numbers.at(stub.instruction.module);
    }
    for (TestCounts& test : profile.tests) {
        for (TestModule& part : test.modules) {
            part.module = numbers.at(part.module);
        }
    }
    for (StackUse& stack : profile.stacks) {
        for (StackUse::Entry& entry : stack.chain) {
            entry.function.module = numbers.at(entry.function.module);
        }
    }
}

/// Sorts normalized modules by hash and merges those with equal hashes. Returns the new index of each.
std::vector<std::uint32_t> join_modules(std::vector<Module>& modules) {
    std::vector<std::uint32_t> order(modules.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::uint32_t index) -> const std::string& { return modules[index].hash; });
    std::vector<Module> joined;
    std::vector<std::uint32_t> numbers(modules.size());
    for (const std::uint32_t index : order) {
        if (!joined.empty() && joined.back().hash == modules[index].hash) {
            merge_module(joined.back(), modules[index]);
        } else {
            joined.push_back(std::move(modules[index]));
        }
        numbers[index] = static_cast<std::uint32_t>(joined.size() - 1);
    }
    modules = std::move(joined);
    return numbers;
}

} // namespace

CacheMisses& CacheMisses::operator+=(const CacheMisses& other) {
    first_level_fetches += other.first_level_fetches;
    first_level_reads += other.first_level_reads;
    first_level_writes += other.first_level_writes;
    last_level_fetches += other.last_level_fetches;
    last_level_reads += other.last_level_reads;
    last_level_writes += other.last_level_writes;
    return *this;
}

CacheMisses& CacheMisses::operator-=(const CacheMisses& other) {
    return *this += {-other.first_level_fetches, -other.first_level_reads, -other.first_level_writes,
                     -other.last_level_fetches,  -other.last_level_reads,  -other.last_level_writes};
}

Cost& Cost::operator+=(const Cost& other) {
    instructions += other.instructions;
    reads += other.reads;
    writes += other.writes;
    read_bytes += other.read_bytes;
    written_bytes += other.written_bytes;
    misses += other.misses;
    return *this;
}

void normalize(TestCounts& test) {
    for (TestModule& part : test.modules) {
        normalize_list(part.ranges);
        normalize_list(part.jumps);
        normalize_list(part.selects);
    }
    normalize_list(test.modules);
}

void normalize(std::vector<StackUse>& stacks) {
    normalize_list(stacks);
}

void normalize(Profile& profile) {
    normalize_list(profile.commands);
    normalize_list(profile.settings);
    normalize_list(profile.cpus);
    for (Module& module : profile.modules) {
        normalize_list(module.instructions);
        normalize_list(module.jumps);
        normalize_list(module.misses);
        normalize_list(module.selects);
        normalize_list(module.masked);
        normalize_list(module.checks);
    }
    renumber(profile, join_modules(profile.modules));
    normalize_list(profile.calls);
    normalize_list(profile.stubs);
    for (TestCounts& test : profile.tests) {
        normalize(test);
    }
    normalize_list(profile.tests);
    normalize_list(profile.stacks);
}

void merge(Profile& total, Profile other) {
    const auto own_modules = static_cast<std::ptrdiff_t>(total.modules.size());
    std::ranges::move(other.modules, std::back_inserter(total.modules));
    // Both sides are sorted by hash, so the new numbers keep the order of their calls and stubs.
    const std::vector<std::uint32_t> numbers = join_modules(total.modules);
    renumber(total, numbers);
    renumber(other, {numbers.begin() + own_modules, numbers.end()});
    merge_list(total.commands, other.commands);
    merge_list(total.settings, other.settings);
    merge_list(total.cpus, other.cpus);
    merge_list(total.calls, other.calls);
    merge_list(total.stubs, other.stubs);
    merge_list(total.tests, other.tests);
    merge_list(total.stacks, other.stacks);
    total.cache_simulated = total.cache_simulated || other.cache_simulated;
}

} // namespace emucov
