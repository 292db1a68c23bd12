#include "emu/record/backtrace.hpp"

#include "support/text.hpp"

#include <fmt/format.h>

#include <ranges>

namespace emucov {
namespace {

constexpr std::size_t innermost_shown = 40;
constexpr std::size_t outermost_shown = 8;

struct Caller {
    std::uint64_t address = 0;
    bool interrupted = false;
};

std::vector<Caller> callers_of(std::uint64_t address, CallTracker& graph) {
    constexpr int deepest_nesting = 256;
    std::vector<Caller> callers{{address}};
    const CallStack* stack = &graph.stack();
    for (int nesting = 0; stack != nullptr && nesting < deepest_nesting; ++nesting) {
        if (nesting > 0) {
            callers.push_back({*stack->stopped_at, true});
        }
        for (const Frame& frame : std::views::reverse(stack->frames)) {
            const Block& site = *frame.edge->from->block;
            if (site.instruction_count > 0 && !site.stub) {
                callers.push_back({site.last_instruction().address});
            }
        }
        stack = graph.interrupted_by(*stack);
    }
    return callers;
}

} // namespace

std::vector<std::string> AddressDescriber::positions(std::uint64_t address) {
    const CodeMap::Mapping mapping = code_.mapping_at(address);
    if (mapping.file == nullptr) {
        return {fmt::format("{:#x}", address)};
    }
    const Symbolizer& symbolizer = symbolizers_.try_emplace(mapping.file, *mapping.file).first->second;
    std::vector<std::string> texts;
    std::vector<SourceFrame> frames = symbolizer.frames_at(address - mapping.bias);
    if (const Symbol* function = mapping.file->function_at(address - mapping.bias)) {
        if (const auto name = names_.find(function->address + mapping.bias); name != names_.end()) {
            frames.back().function = name->second;
        }
    }
    for (const SourceFrame& frame : frames) {
        std::string text = fmt::format("{:#x}", address);
        if (!frame.function.empty()) {
            text += " in " + frame.function;
        }
        if (frame.line != 0) {
            text += fmt::format(" at {}:{}", frame.file, frame.line);
        } else {
            text += fmt::format(" ({}+{:#x})", mapping.file->path().filename().string(), address - mapping.bias);
        }
        texts.push_back(printable(text));
    }
    return texts;
}

std::string AddressDescriber::describe(std::uint64_t address) {
    return positions(address).front();
}

std::string AddressDescriber::backtrace(std::uint64_t address, CallTracker& graph) {
    const std::vector<Caller> callers = callers_of(address, graph);
    std::string text;
    std::size_t number = 0;
    for (std::size_t index = 0; index < callers.size(); ++index) {
        if (index == innermost_shown && callers.size() > innermost_shown + outermost_shown) {
            const std::size_t skipped = callers.size() - innermost_shown - outermost_shown;
            text += fmt::format("  ... {} more\n", with_commas(skipped));
            index += skipped;
            number += skipped;
        }
        if (callers[index].interrupted) {
            text += "  which interrupted\n";
        }
        for (const std::string& position : positions(callers[index].address)) {
            text += fmt::format("  #{} {}\n", number++, position);
        }
    }
    text.pop_back();
    return text;
}

} // namespace emucov
