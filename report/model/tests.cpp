#include "report/model/tests.hpp"

#include "report/model/source_text.hpp"

#include <algorithm>
#include <tuple>

namespace emucov {
namespace {

/// What one test counted at an instruction.
struct InstructionCounts {
    std::uint32_t index = 0;
    std::uint64_t count = 0;
    std::uint64_t passes = 0;
    std::uint64_t held = 0;
    std::uint64_t failed = 0;
    std::vector<std::pair<std::uint64_t, std::uint64_t>> jumps; ///< Their targets, and how often each was taken.

    auto operator<=>(const InstructionCounts&) const = default;
};

using FunctionCounts = std::vector<InstructionCounts>;

FunctionCounts counts_in(const FunctionCode& code, const TestModule& part, std::span<const RangeCount* const> ranges) {
    std::map<std::uint32_t, InstructionCounts> by_index;
    for (const RangeCount* range : ranges) {
        for (std::uint32_t index = code.first_from(range->address);
             index < code.size() && code.instructions[index].address - range->address < range->size; ++index) {
            InstructionCounts& counts = by_index[index];
            counts.count += range->count;
            counts.passes += range->passes;
        }
    }
    FunctionCounts all;
    for (auto& [index, counts] : by_index) {
        const Instruction& facts = code.instructions[index];
        counts.index = index;
        if (facts.flow == Flow::Jump || facts.repeats) {
            for (const JumpCount& jump : std::ranges::equal_range(part.jumps, facts.address, {}, &JumpCount::from)) {
                counts.jumps.emplace_back(jump.to, jump.taken);
            }
        } else if (facts.selects) {
            for (const SelectCount& select :
                 std::ranges::equal_range(part.selects, facts.address, {}, &SelectCount::address)) {
                counts.held = select.held;
                counts.failed = select.failed;
            }
        }
        all.push_back(std::move(counts));
    }
    return all;
}

void set_counts(FunctionCode& code, const FunctionCounts& all) {
    code.jumps.clear();
    for (auto& step : code.steps) {
        step.count = step.passes = step.taken = step.held = step.failed = 0;
    }
    for (const InstructionCounts& counts : all) {
        const Instruction& facts = code.instructions[counts.index];
        auto& step = code.steps[counts.index];
        step.count = counts.count;
        step.passes = std::min(counts.passes, counts.count);
        step.held = counts.held;
        step.failed = counts.failed;
        std::uint64_t taken = 0;
        for (const auto& [address, times] : counts.jumps) {
            taken += times;
            if (const std::uint32_t target = code.find(address); target != no_index) {
                code.jumps.push_back({counts.index, target, times});
            }
        }
        const bool has_own_count =
            facts.repeats || (facts.flow == Flow::Jump && facts.conditional && !facts.predicated);
        step.taken = has_own_count ? std::min(taken, step.count) : facts.predicated ? step.passes : step.count;
    }
}

} // namespace

TestCountIndex::TestCountIndex(const std::vector<TestCounts>& tests, std::uint32_t module) : parts_(tests.size()) {
    for (std::uint32_t test = 0; test < tests.size(); ++test) {
        for (const TestModule& part : std::ranges::equal_range(tests[test].modules, module, {}, &TestModule::module)) {
            parts_[test] = &part;
            for (const RangeCount& range : part.ranges) {
                rows_.push_back({&range, test});
                longest_range_ = std::max(longest_range_, range.size);
            }
        }
    }
    std::ranges::stable_sort(rows_, {}, [](const Row& row) { return row.range->address; });
}

void TestCountIndex::for_each_test(const FunctionCode& whole, const Use& use) const {
    if (rows_.empty()) {
        return;
    }
    // A function may have a cold part far from the rest, so each run of consecutive instructions is looked up by
    // itself.
    std::map<std::uint32_t, std::vector<const RangeCount*>> ranges;
    auto row = rows_.begin();
    for (std::uint32_t first = 0, last = 0; first < whole.size(); first = ++last) {
        while (last + 1 < whole.size() &&
               whole.instructions[last + 1].address <= whole.instructions[last].end() + longest_range_) {
            ++last;
        }
        const std::uint64_t begin = whole.instructions[first].address;
        row = std::ranges::lower_bound(row, rows_.end(), begin - std::min(begin, longest_range_), {},
                                       [](const Row& each) { return each.range->address; });
        for (; row != rows_.end() && row->range->address < whole.instructions[last].end(); ++row) {
            if (row->range->address + row->range->size > begin) {
                ranges[row->test].push_back(row->range);
            }
        }
    }
    std::map<FunctionCounts, std::vector<std::uint32_t>> groups;
    for (const auto& [test, own] : ranges) {
        if (FunctionCounts counts = counts_in(whole, *parts_[test], own); !counts.empty()) {
            groups[std::move(counts)].push_back(test);
        }
    }
    FunctionCode code = groups.empty() ? FunctionCode() : whole;
    for (const auto& [counts, tests] : groups) {
        set_counts(code, counts);
        use(code, tests);
    }
}

void add_test_lines(const LineCounts& counts, std::span<const std::uint32_t> tests, std::vector<TestLine>& lines) {
    for (const auto& [place, count] : counts) {
        for (const std::uint32_t test : count != 0 ? tests : std::span<const std::uint32_t>()) {
            lines.push_back({place.first, place.second, test, count});
        }
    }
}

void add_tests(Model& model, const std::vector<TestCounts>& tests, std::vector<TestLine> lines) {
    for (const TestCounts& test : tests) {
        model.tests.push_back({valid_utf8(test.name), test.runs, test.cost});
    }
    std::ranges::sort(lines, {}, [](const TestLine& each) { return std::tuple(each.file, each.line, each.test); });
    for (const TestLine& each : lines) {
        if (each.file >= model.files.size()) {
            continue;
        }
        for (Line& line : std::ranges::equal_range(model.files[each.file].lines, each.line, {}, &Line::number)) {
            if (!line.counted || line.count == 0) {
                continue;
            }
            if (line.tests.empty() || line.tests.back().test != each.test) {
                line.tests.push_back({each.test});
            }
            line.tests.back().count = std::min(line.tests.back().count + each.count, line.count);
        }
    }
    for (const SourceFile& file : model.files_in_scope()) {
        for (const Line& line : file.lines) {
            for (const TestHit& hit : line.tests) {
                ++model.tests[hit.test].lines;
                model.tests[hit.test].own_lines += line.tests.size() == 1 ? 1 : 0;
            }
        }
    }
}

} // namespace emucov
