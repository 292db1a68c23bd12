// Folded stacks, the input of flamegraph.pl: a line for each call stack, with its frames from the outermost on and
// then its self cost, as in "main;parse;strlen 1200".

#include "report/analysis/call_stacks.hpp"
#include "report/analysis/figures.hpp"
#include "report/append.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <map>

namespace emucov {

std::string render_folded(const Model& model, const ReportOptions& /*options*/) {
    std::vector<std::string> names;
    names.reserve(model.routines.size());
    for (const Routine& routine : model.routines) {
        std::ranges::replace(names.emplace_back(printable(label_of(model, routine))), ';', ':');
    }
    const CallStacks stacks(model);
    const auto text_of = [&](std::uint32_t frame) {
        // A chain of thousands of functions would make the file quadratic, so only the innermost frames are named.
        constexpr std::size_t deepest = 256;
        std::vector<std::uint32_t> routines;
        for (; frame != no_index && routines.size() < deepest; frame = stacks.frames()[frame].caller) {
            routines.push_back(stacks.frames()[frame].routine);
        }
        std::string text = frame != no_index ? "..." : "";
        for (const std::uint32_t routine : routines | std::views::reverse) {
            append(text, "{}{}", text.empty() ? "" : ";", names[routine]);
        }
        return text;
    };
    std::map<std::string, std::uint64_t> costs;
    for (std::uint32_t index = 0; index < model.routines.size(); ++index) {
        const Routine& routine = model.routines[index];
        const std::vector<std::uint64_t> shares =
            stacks.divide(index, is_static(model) ? routine.last - routine.first : routine.self.instructions);
        for (std::size_t stack = 0; stack < shares.size(); ++stack) {
            if (shares[stack] != 0) {
                costs[text_of(stacks.frames_of(index)[stack])] += shares[stack];
            }
        }
    }
    std::string out;
    for (const auto& [stack, cost] : costs) {
        append(out, "{} {}\n", stack, cost);
    }
    return out;
}

} // namespace emucov
