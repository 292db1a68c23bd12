#include "report/model/copies.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace emucov {

CopyFinder::CopyFinder(const FunctionCode& code, const CompiledFunction& compiled, const DebugInfo& info,
                       BinarySources& sources)
    : code_(code), copies_(compiled.copies), owners_(code.size()), origin_indices_(copies_.size()),
      last_descendant_(copies_.size()), jumps_by_target_(code.jumps) {
    for (const CopyRange& range : compiled.ranges) {
        std::fill(owners_.begin() + code.first_from(range.begin), owners_.begin() + code.first_from(range.end),
                  range.copy);
    }
    std::iota(last_descendant_.begin(), last_descendant_.end(), 0);
    std::vector<std::tuple<std::uint32_t, std::uint32_t, std::uint64_t, std::uint32_t, std::uint32_t>> places;
    for (std::uint32_t index = copies_.size(); index-- > 0;) {
        const FunctionCopy& copy = copies_[index];
        const DebugFunction& function = info.functions[copy.function];
        places.emplace_back(sources.index_of(function.file), function.line, copy.entry, copy.entry_view, index);
        last_descendant_[copy.parent] = std::max(last_descendant_[copy.parent], last_descendant_[index]);
    }
    std::ranges::sort(places);
    for (const auto& [file, line, entry, view, copy] : places) {
        if (origins_.empty() || origins_.back().file != file || origins_.back().line != line) {
            origins_.push_back({.file = file, .line = line, .last_line = line});
        }
        origins_.back().copies.push_back(copy);
        origin_indices_[copy] = origins_.size() - 1;
    }
    for (std::uint32_t index = 0; index < code.size(); ++index) {
        Origin& origin = origins_[origin_indices_[owners_[index]]];
        if (code.steps[index].file == origin.file) {
            origin.last_line = std::max(origin.last_line, code.steps[index].line);
        }
    }
    std::ranges::sort(jumps_by_target_, {}, &Jump::to);
}

bool CopyFinder::is_inside(std::uint32_t index, std::uint32_t copy) const {
    return owners_[index] >= copy && owners_[index] <= last_descendant_[copy];
}

/// The function that starts last before the statement's line, unless that is a lambda which has already ended.
const CopyFinder::Origin* CopyFinder::origin_of(const Statement& statement) const {
    const auto after = std::ranges::upper_bound(origins_, std::pair(statement.file, statement.line), {},
                                                [](const Origin& each) { return std::pair(each.file, each.line); });
    if (after == origins_.begin() || std::prev(after)->file != statement.file) {
        return nullptr;
    }
    const Origin* nearest = &*std::prev(after);
    if (statement.line <= nearest->last_line) {
        return nearest;
    }
    for (std::uint32_t copy = owners_[statement.index];; copy = copies_[copy].parent) {
        const Origin& outer = origins_[origin_indices_[copy]];
        if (outer.file == statement.file && outer.line <= statement.line && statement.line <= outer.last_line) {
            return &outer;
        }
        if (copy == 0) {
            return nearest;
        }
    }
}

std::uint32_t CopyFinder::copy_of(const Statement& statement) const {
    const Origin* origin = origin_of(statement);
    if (origin == nullptr) {
        return owners_[statement.index];
    }
    if (origin->copies.size() == 1) {
        return origin->copies.front();
    }
    const std::uint64_t address = code_.instructions[statement.index].address;
    const auto entered = [&](std::uint32_t copy) { return std::pair(copies_[copy].entry, copies_[copy].entry_view); };
    const auto after = std::ranges::upper_bound(origin->copies, std::pair(address, statement.view), {}, entered);
    const std::uint32_t latest = after != origin->copies.begin() ? *std::prev(after) : origin->copies.front();
    if (after != origin->copies.begin() && copies_[latest].entry == address && !statement.owns_code) {
        return latest;
    }
    for (const std::uint32_t index : {statement.index, std::max(statement.index, 1U) - 1}) {
        for (std::uint32_t copy = owners_[index];; copy = copies_[copy].parent) {
            const bool is_yet_to_start = copies_[copy].entry == address && copies_[copy].entry_view > statement.view;
            if (&origins_[origin_indices_[copy]] == origin && !is_yet_to_start) {
                return copy;
            }
            if (copy == 0) {
                break;
            }
        }
    }
    return latest;
}

std::uint64_t CopyFinder::entries(std::uint32_t copy) const {
    const std::uint32_t entry = code_.find(copies_[copy].entry);
    if (entry == no_index) {
        return 0;
    }
    std::uint64_t count = code_.steps[entry].count;
    for (const Jump& jump : std::ranges::equal_range(jumps_by_target_, entry, {}, &Jump::to)) {
        count -= is_inside(jump.from, copy) ? std::min(count, jump.taken) : 0;
    }
    return count;
}

} // namespace emucov
