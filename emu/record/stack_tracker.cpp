#include "emu/record/stack_tracker.hpp"

#include "emu/record/call_tracker.hpp"
#include "loader/demangle.hpp"
#include "profile/merge.hpp"
#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace emucov {
namespace {

/// A call that ends a block may push its return address unseen, if the same block has loaded the stack pointer.
constexpr std::uint64_t slack = 16;
/// A program's entry point pops its arguments, and a task may pop the rest of a context that was made up for it.
constexpr std::uint64_t most_popped_at_start = 128;
/// Stacks can lie inside one another, as when a coroutine's is a local array.
constexpr int deepest_nesting = 4;
constexpr std::uint64_t largest_stack = std::uint64_t{1} << 32;

bool holds(const StackRegion& region, std::uint64_t sp, std::uint64_t margin) {
    return sp + margin >= region.low && sp <= region.top + margin;
}

void add_results(const StackRegion& region, std::vector<StackUse>& results) {
    for (const bool in_handler : {false, true}) {
        const StackRegion::Mark& mark = region.marks[in_handler ? 1 : 0];
        if (mark.low >= region.top) {
            continue;
        }
        const auto own_kind = region.is_main ? StackUse::Kind::Main : StackUse::Kind::Thread;
        StackUse use{.kind = in_handler ? StackUse::Kind::Handlers : own_kind,
                     .bytes = region.top - mark.low,
                     .omitted = mark.omitted};
        if (region.array != nullptr) {
            use.variable = region.array->name;
        }
        for (const auto& [callee, cfa] : mark.chain) {
            use.chain.push_back({callee->location(), region.top - std::clamp(cfa, mark.low, region.top)});
        }
        results.push_back(std::move(use));
    }
}

} // namespace

void StackTracker::start_stack(std::uint64_t sp, bool is_main) {
    forget_bounds();
    if (CallStack& stack = calls_.stack(); !stack.interrupted && !stack.runs_on) {
        stack.region = add_region(sp, is_main);
    }
}

StackTracker::Region StackTracker::add_region(std::uint64_t top, bool is_main) {
    Region& region = regions_[top];
    if (region != nullptr) {
        add_results(*region, replaced_);
        if (replaced_.size() > replaced_limit_) {
            normalize(replaced_);
            replaced_limit_ = std::max(replaced_limit_, 2 * replaced_.size());
        }
        // A call stack that still points to the old region must not find itself in it.
        *region = {};
    }
    return region = std::make_shared<StackRegion>(StackRegion{.top = top, .low = top, .is_main = is_main});
}

StackTracker::Region StackTracker::find(std::uint64_t sp) const {
    const Region& own = calls_.stack().region;
    for (const std::uint64_t margin : {std::uint64_t{0}, slack}) {
        if (own != nullptr && holds(*own, sp, margin)) {
            return own;
        }
        auto candidate = regions_.lower_bound(sp - std::min(sp, most_popped_at_start));
        for (int tries = 0; tries < deepest_nesting && candidate != regions_.end(); ++tries, ++candidate) {
            if (holds(*candidate->second, sp, margin)) {
                return candidate->second;
            }
        }
    }
    return nullptr;
}

bool StackTracker::on_one_stack(std::uint64_t known, std::uint64_t other) const {
    const Region region = find(known);
    return region == nullptr || holds(*region, other, slack);
}

void StackTracker::lower(const Block& block, std::uint64_t sp, std::uint64_t low) {
    Region& own = calls_.stack().region;
    forget_bounds();
    current_ = find(sp);
    if (current_ == nullptr && own != nullptr && sp - own->top <= most_popped_at_start) {
        own->top = sp;
        current_ = own;
    } else if (current_ == nullptr) {
        own = current_ = add_region(sp, own != nullptr && own->is_main);
    } else if (own == nullptr) {
        own = current_;
    }
    grow(block, low);
}

void StackTracker::grow(const Block& block, std::uint64_t sp) {
    if (current_ == nullptr || current_->top - sp > largest_stack) {
        return;
    }
    StackRegion& region = *current_;
    StackRegion::Mark& mark = region.marks[calls_.stack().interrupted ? 1 : 0];
    if (finds_overflows_ && block.file != nullptr) {
        check_overflow(block, sp);
    }
    region.low = std::min(region.low, sp);
    if (sp < mark.low) {
        mark.low = sp;
        record_chain(mark);
    }
    // The heap may have grown over a part of the stack that was used before.
    const std::uint64_t low = heap_end_ < region.top ? std::max(mark.low, heap_end_) : mark.low;
    bounds_ = {.low = low, .span = region.top - low};
}

void StackTracker::pushed_frame(std::uint64_t sp, std::uint64_t frame) {
    if (const Frames& frames = calls_.stack().frames; !frames.empty()) {
        enter(*frames.back().edge->to, sp, sp - frame);
    }
}

void StackTracker::record_chain(StackRegion::Mark& mark) const {
    // A handler's chain starts with the calls that it interrupted, if those are on the same stack.
    std::array<const Frames*, 16> nested{};
    std::size_t levels = 0;
    std::size_t total = 0;
    for (const CallStack* stack = &calls_.stack(); stack != nullptr && levels < nested.size();
         stack = !stack->interrupted || holds(*current_, *stack->interrupted, 0) ? calls_.beneath(*stack) : nullptr) {
        nested[levels++] = &stack->frames;
        total += stack->frames.size();
    }
    mark.chain.clear();
    mark.omitted = total - std::min(total, StackUse::outer_calls_kept + StackUse::inner_calls_kept);
    std::size_t to_skip = mark.omitted;
    while (levels > 0) {
        const Frames& frames = *nested[--levels];
        for (std::size_t index = 0; index < frames.size();) {
            if (mark.chain.size() == StackUse::outer_calls_kept && to_skip > 0) {
                const std::size_t skipped = std::min(to_skip, frames.size() - index);
                index += skipped;
                to_skip -= skipped;
                continue;
            }
            const Frame& frame = frames[index++];
            if (const Block& callee = *frame.edge->to; !callee.stub && callee.instruction_count > 0) {
                mark.chain.push_back({&callee, frame.sp});
            }
        }
    }
}

/// Returns the last variable that starts below the address, or null.
const Symbol* StackTracker::variable_below(const ElfFile& file, std::uint64_t address) {
    const auto [entry, is_new] = variables_.try_emplace(&file);
    std::vector<const Symbol*>& variables = entry->second;
    if (is_new) {
        for (const Symbol& symbol : file.symbols()) {
            const bool inside_another = !variables.empty() && symbol.address + symbol.size <=
                                                                  variables.back()->address + variables.back()->size;
            if (symbol.kind == Symbol::Kind::Object && symbol.size > 0 && !symbol.in_code && !inside_another) {
                variables.push_back(&symbol);
            }
        }
    }
    const auto above = std::ranges::lower_bound(variables, address, {}, &Symbol::address);
    return above != variables.begin() ? *std::prev(above) : nullptr;
}

/// Only the variables of the running image count, because an application reuses the memory of its bootloader.
void StackTracker::check_overflow(const Block& block, std::uint64_t low) {
    StackRegion& region = *current_;
    const Symbol* first = variable_below(*block.file, region.top);
    if (region.low == region.top && first != nullptr && region.top <= first->address + first->size) {
        region.array = first;
    }
    const Symbol* victim =
        first == region.array && first != nullptr ? variable_below(*block.file, first->address) : first;
    std::string name;
    if (block.file == heap_image_ && low < heap_end_ && heap_end_ < region.top && region.array == nullptr) {
        name = fmt::format("the heap, which ends at {:#x}", heap_end_);
    } else if (victim != nullptr && low < victim->address + victim->size &&
               victim->address + victim->size <= region.top) {
        name = fmt::format("the variable '{}'", printable(demangle(victim->name)));
    }
    if (!name.empty() && !overflow_) {
        overflow_ = fmt::format("the stack that starts at {:#x} has grown to {} bytes and run into {}", region.top,
                                with_commas(region.top - low), name);
        calls_.pause();
    }
}

void StackTracker::set_heap_end(const ElfFile* image, std::uint64_t end) {
    heap_image_ = image;
    heap_end_ = end;
    forget_bounds();
}

std::vector<StackUse> StackTracker::results() const {
    std::vector<StackUse> results = replaced_;
    for (const Region& region : regions_ | std::views::values) {
        add_results(*region, results);
    }
    return results;
}

} // namespace emucov
