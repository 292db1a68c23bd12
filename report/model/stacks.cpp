#include "report/model/stacks.hpp"

#include "loader/demangle.hpp"
#include "loader/function_pattern.hpp"
#include "report/model/source_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

namespace emucov {
namespace {

/// The functions through which C libraries and RTOS kernels start every thread.
constexpr std::string_view thread_starters[] = {
    "clone",           "clone3",         "thread_start",      "start_thread",          "start_context",
    "startcontext",    "z_thread_entry", "port_thread_start", "tx_thread_shell_entry", "execute_native_thread_routine",
    "vPortTaskWrapper"};

std::vector<DeepestStack::Frame> frames_of(const Model& model, const StackUse& use,
                                           const std::vector<std::uint32_t>& binaries) {
    std::vector<DeepestStack::Frame> frames;
    for (std::size_t index = 0; index < use.chain.size(); ++index) {
        const auto& [function, depth] = use.chain[index];
        const std::uint64_t begin = index == 0 ? 0 : depth;
        const std::uint64_t end = index + 1 < use.chain.size() ? use.chain[index + 1].depth : use.bytes;
        DeepestStack::Frame frame{.name = fmt::format("{:#x}", function.address),
                                  .bytes = end - std::min(begin, end),
                                  .omitted_after = index + 1 == StackUse::outer_calls_kept ? use.omitted : 0};
        const Binary& binary = model.binaries[binaries[function.module]];
        if (const std::uint32_t found = binary.find(function.address); found != no_index) {
            frame.routine = binary.instructions[found].routine;
            frame.name = model.routines[frame.routine].name;
        } else if (const Symbol* symbol = binary.elf ? binary.elf->function_at(function.address) : nullptr) {
            frame.name = valid_utf8(demangle(symbol->name));
        }
        frame.name.resize(without_clone_suffix(frame.name).size());
        frames.push_back(std::move(frame));
    }
    return frames;
}

/// Go copies a stack elsewhere whenever it grows, so the depth within one region of memory would be too low.
bool is_moved_by_its_runtime(const Model& model, const StackUse& use, const std::vector<std::uint32_t>& binaries) {
    const ElfFile* file =
        use.chain.empty() ? nullptr : model.binaries[binaries[use.chain.back().function.module]].elf.get();
    return file != nullptr && file->find_section(".go.buildinfo") != nullptr;
}

/// The first function that is the thread's own, and preferably one of the user's.
std::string thread_function(const Model& model, const std::vector<DeepestStack::Frame>& chain) {
    const auto is_own = [](const DeepestStack::Frame& frame) {
        const std::size_t start = std::min(frame.name.find_first_not_of('_'), frame.name.size());
        return std::ranges::count(thread_starters, std::string_view(frame.name).substr(start)) == 0 &&
               !frame.name.starts_with("0x");
    };
    auto found = std::ranges::find_if(chain, [&](const DeepestStack::Frame& frame) {
        return is_own(frame) && frame.routine != no_index && model.routines[frame.routine].in_scope;
    });
    found = found != chain.end() ? found : std::ranges::find_if(chain, is_own);
    return found != chain.end() ? found->name : "thread";
}

} // namespace

void add_stacks(Model& model, const std::vector<StackUse>& stacks, const std::vector<std::uint32_t>& binaries) {
    std::map<std::pair<std::string, StackUse::Kind>, DeepestStack> by_name;
    for (const StackUse& use : stacks) {
        if (is_moved_by_its_runtime(model, use, binaries)) {
            continue;
        }
        DeepestStack stack{.kind = use.kind,
                           .variable = valid_utf8(demangle(use.variable)),
                           .bytes = use.bytes,
                           .chain = frames_of(model, use, binaries)};
        stack.name = use.kind == StackUse::Kind::Main       ? "main"
                     : use.kind == StackUse::Kind::Handlers ? "handlers"
                                                            : thread_function(model, stack.chain);
        stack.name += stack.variable.empty() ? "" : fmt::format(" ({})", stack.variable);
        if (DeepestStack& known = by_name[{stack.name, stack.kind}]; stack.bytes > known.bytes) {
            known = std::move(stack);
        }
    }
    std::ranges::move(by_name | std::views::values, std::back_inserter(model.stacks));
    std::erase_if(model.stacks, [](const DeepestStack& stack) { return stack.bytes == 0; });
    std::ranges::stable_sort(model.stacks, std::greater{}, &DeepestStack::bytes);
}

} // namespace emucov
