#pragma once

#include "tests/model/measure.hpp"

namespace emucov::test {

/// Checks each line that ends in `// ran`, `// missed` or `// no statement`.
void expect_marked_verdicts(const Model& model);

using Outcomes = std::vector<Counts>;

/// The counts of each branch on the line that holds `marker`.
Outcomes outcomes_on(const Model& model, const std::string& marker);

/// Builds one source file for the host with debug information, runs it, and builds its model.
Model measure_built_by(const Arguments& compiler, const std::string& name, const std::string& source);

} // namespace emucov::test
