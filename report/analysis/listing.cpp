#include "report/analysis/listing.hpp"

#include "report/analysis/figures.hpp"
#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace emucov {
namespace {

constexpr std::size_t most_targets_listed = 8;

void add_clause(std::string& text, std::string_view clause) {
    text += text.empty() || clause.empty() ? "" : "; ";
    text += clause;
}

template <typename Item, typename Describe>
std::string list_of(std::span<const Item> items, Describe describe_item) {
    std::vector<std::string> texts;
    std::ranges::transform(items, std::back_inserter(texts), describe_item);
    return list_some(texts, most_targets_listed);
}

} // namespace

std::vector<std::span<const InstructionRef>> copies_of(const Model& model, const Line& line) {
    std::vector<std::span<const InstructionRef>> copies;
    for (auto first = line.instructions.begin(); first != line.instructions.end();) {
        const std::uint32_t routine = model.instruction(*first).routine;
        const auto last = std::find_if(first, line.instructions.end(),
                                       [&](InstructionRef ref) { return model.instruction(ref).routine != routine; });
        copies.emplace_back(first, last);
        first = last;
    }
    return copies;
}

CopyNamer::CopyNamer(const Model& model) : model_(model) {
    std::set<std::uint32_t> binaries;
    std::set<std::string_view> architectures;
    for (const Routine& routine : model.routines) {
        if (routine.in_scope) {
            binaries.insert(routine.binary);
            architectures.insert(model.binaries[routine.binary].architecture);
        }
    }
    several_binaries_ = binaries.size() > 1;
    several_architectures_ = architectures.size() > 1;
}

std::string CopyNamer::name(InstructionRef ref) const {
    const Binary& binary = model_.binaries[ref.binary];
    std::string text = model_.routines[model_.instruction(ref).routine].name;
    if (several_binaries_) {
        text = fmt::format("{} in {}", text, file_name_of(binary.path));
    }
    return several_architectures_ ? fmt::format("{}: {}", binary.architecture, text) : text;
}

Remarks::Remarks(const Model& model, const Line* line) : model_(model) {
    for (const Branch& branch : line != nullptr ? std::span(line->branches) : std::span<const Branch>()) {
        if (branch.kind == Branch::Kind::Table) {
            tables_.emplace(branch.site, &branch);
        }
    }
}

Remark Remarks::on(InstructionRef ref) const {
    const Binary& binary = model_.binaries[ref.binary];
    const CodeInstruction& instruction = model_.instruction(ref);
    const Execution& execution = model_.execution(ref);
    Remark remark;
    if (instruction.ran() && instruction.repeats) {
        remark.text = "repeated " + with_commas(execution.taken);
    } else if (instruction.ran() && (instruction.conditional || instruction.predicated)) {
        remark.text = fmt::format("{} {}, {} {}", instruction.conditional ? "taken" : "passed",
                                  with_commas(execution.taken), instruction.conditional ? "not taken" : "failed",
                                  with_commas(execution.count - execution.taken));
        remark.outcome_missed = execution.taken == 0 || execution.taken == execution.count;
    }
    const Branch* table = tables_.contains(ref) ? tables_.at(ref) : nullptr;
    if (table != nullptr && instruction.ran()) {
        const Ratio targets = table->ratio();
        add_clause(remark.text, fmt::format("{} of {} targets taken", targets.covered, targets.total));
        remark.outcome_missed = remark.outcome_missed || targets.covered != targets.total;
    }
    if (const auto jumps = binary.jumps_from(ref.index); jumps.size() > 1 || table != nullptr) {
        add_clause(remark.text, list_of(jumps, [&](const Jump& jump) {
                       const CodeInstruction& to = binary.instructions[jump.to];
                       return fmt::format(
                           "{} to {:#x}{}", with_commas(jump.taken), to.address,
                           to.line != 0 && to.file == instruction.file ? fmt::format(" (line {})", to.line) : "");
                   }));
    }
    if (const auto calls = model_.calls_from(ref); !calls.empty()) {
        add_clause(remark.text,
                   "calls " + list_of(calls, [&](const CallArc& arc) { return model_.routines[arc.callee].name; }));
    }
    if (instruction.exemption != Exemption::None) {
        add_clause(remark.text, fmt::format("{}, not counted", describe(instruction.exemption)));
        remark.outcome_missed = false;
    }
    return remark;
}

} // namespace emucov
