#pragma once

#include "report/model.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace emucov {

// The words in which the terminal, Markdown and HTML reports explain verdicts.

/// Says how much is undecided and what decides it. Empty if nothing is.
std::string undecided_sentence(const Model& model, const Totals& totals);

/// As in "ran: the test on line 19 went this way 5 times". Empty if the line's verdict needs no explanation.
std::string explain_verdict(const Line& line);

/// What a source branch tests, as in "n > 0".
std::string subject_of(const Branch& branch);

/// The name of one outcome of a source branch, as in "true" or "case 3".
std::string outcome_label(const Branch& branch, std::size_t outcome);

/// A source branch with its counts, as in "n > 0: true 5, false 0". A count that is undecided is "?".
std::string explain_branch(const Branch& branch);

/// As in "T F - => false".
std::string describe(const Decision::TestVector& vector);

/// As in "independent", "needs T F => false" or "undecided; T F => false would show it".
std::string describe_state(const Decision::Condition& condition);

/// A heading, then indented rows for the test vectors that were seen and for each condition.
std::vector<std::string> explain_decision(const Decision& decision);

/// "lines", "branches" or "function".
std::string_view describe(Exclusion::Kind kind);

/// As in "src/ring.c:12" or "src/ring.c:12-20".
std::string place_of(const SourceFile& file, const Exclusion& exclusion);

} // namespace emucov
