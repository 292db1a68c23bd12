#pragma once

// The parts of the summaries that are about tests. They add nothing unless the profiles tell tests apart. `top` limits
// the rows of a list, and 0 lifts the limit.

#include "report/changes/change.hpp"
#include "report/model.hpp"
#include "report/text/document.hpp"

#include <cstddef>
#include <string>

namespace emucov {

/// What each test covers and costs, the most costly first.
void add_test_table(Document& document, const Model& model, std::size_t top);

/// The tests that ran a line.
void add_tests_of_line(Document& document, const Model& model, const Line& line, std::size_t top);

/// The tests that ran a changed line.
void add_tests_of_change(Document& document, const Model& model, const Change& change, std::size_t top);

/// The lines that each test which a glob names has run, and those that no other test has. Throws an Error if it names
/// none.
void add_named_tests(Document& document, const Model& model, const std::string& glob);

} // namespace emucov
