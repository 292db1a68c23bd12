#include "report/analysis/wording.hpp"

#include "report/analysis/figures.hpp"
#include "report/append.hpp"
#include "report/model/notes.hpp"
#include "support/text.hpp"

namespace emucov {

std::string undecided_sentence(const Model& model, const Totals& totals) {
    std::vector<std::string> parts;
    std::uint64_t sum = 0;
    for (const auto& [ratio, noun] : {std::pair(totals.lines, "line"), std::pair(totals.branches, "branch outcome"),
                                      std::pair(totals.functions, "function")}) {
        if (ratio.undecided != 0) {
            parts.push_back(counted(ratio.undecided, noun));
            sum += ratio.undecided;
        }
    }
    if (sum == 0) {
        return {};
    }
    const bool optimised = model.has_optimised_code;
    return fmt::format("{} {} undecided and not covered: the {} code does not tell whether {} ran.{}", name_some(parts),
                       sum == 1 ? "is" : "are", optimised ? "optimised" : "machine", sum == 1 ? "it" : "they",
                       optimised ? fmt::format(" A lower optimisation level decides {}.", sum == 1 ? "it" : "them")
                                 : "");
}

std::string explain_verdict(const Line& line) {
    if (!line.counted || (line.reason.empty() && !line.undecided)) {
        return {};
    }
    const char* verdict = line.count != 0 ? "ran" : line.undecided ? "undecided" : "missed";
    return fmt::format("{}: {}", verdict, line.reason.empty() ? "the optimised code does not tell" : line.reason);
}

std::string subject_of(const Branch& branch) {
    if (branch.kind == Branch::Kind::Hidden) {
        return branch.text.empty() ? "a hidden decision" : "a decision inside " + branch.text;
    }
    return branch.text;
}

std::string outcome_label(const Branch& branch, std::size_t outcome) {
    return outcome < branch.labels.size() && !branch.labels[outcome].empty() ? branch.labels[outcome]
                                                                             : fmt::format("outcome {}", outcome + 1);
}

std::string explain_branch(const Branch& branch) {
    // The labels of a switch hold numbers and commas of their own.
    const bool is_plain = branch.kind == Branch::Kind::Condition;
    std::string text = subject_of(branch) + ':';
    for (std::size_t outcome = 0; outcome < branch.outcomes.size(); ++outcome) {
        const std::string count = branch.is_undecided(outcome) ? "?" : with_commas(branch.outcomes[outcome]);
        append(text, "{} {} {}", outcome == 0 ? "" : ",", outcome_label(branch, outcome),
               is_plain ? count : '(' + count + ')');
    }
    return text;
}

std::string describe(const Decision::TestVector& vector) {
    std::string text;
    for (const char value : vector.values) {
        text += {value, ' '};
    }
    return text + (vector.result ? "=> true" : "=> false");
}

std::string describe_state(const Decision::Condition& condition) {
    if (condition.covered) {
        return "independent";
    }
    std::string needed;
    for (const Decision::TestVector& vector : condition.needed) {
        append(needed, "{}{}", needed.empty() ? "" : " and ", describe(vector));
    }
    if (condition.undecided) {
        return needed.empty() ? "undecided" : fmt::format("undecided; {} would show it", needed);
    }
    return needed.empty() ? "not shown to be independent" : "needs " + needed;
}

std::vector<std::string> explain_decision(const Decision& decision) {
    std::vector<std::string> rows{fmt::format("MC/DC {}: {}", fraction(decision.ratio()), decision.text)};
    rows.reserve(1 + decision.seen.size() + decision.conditions.size());
    for (const Decision::TestVector& vector : decision.seen) {
        rows.push_back(fmt::format("  seen {} ({})", describe(vector), with_commas(vector.count)));
    }
    for (const Decision::Condition& condition : decision.conditions) {
        rows.push_back(fmt::format("  {}: {}", condition.text, describe_state(condition)));
    }
    return rows;
}

std::string_view describe(Exclusion::Kind kind) {
    return kind == Exclusion::Kind::Lines ? "lines" : kind == Exclusion::Kind::Branches ? "branches" : "function";
}

std::string place_of(const SourceFile& file, const Exclusion& exclusion) {
    return exclusion.line == exclusion.end_line
               ? fmt::format("{}:{}", file.name, exclusion.line)
               : fmt::format("{}:{}-{}", file.name, exclusion.line, exclusion.end_line);
}

} // namespace emucov
