#pragma once

// Which tests ran each line. A test's counts go through the same analysis as those of the whole run, one function at a
// time. Most tests run most of their functions in just the same way, so each distinct set of counts is analysed once.

#include "profile/profile.hpp"
#include "report/model.hpp"
#include "report/model/function_code.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

namespace emucov {

/// The counts of all tests in one module, indexed by address.
class TestCountIndex {
public:
    using Use = std::function<void(const FunctionCode& code, std::span<const std::uint32_t> tests)>;

    TestCountIndex() = default;
    TestCountIndex(const std::vector<TestCounts>& tests, std::uint32_t module);

    /// Calls `use` for each group of tests that ran the function alike, with a copy of it that has the counts of one.
    void for_each_test(const FunctionCode& whole, const Use& use) const;

private:
    struct Row {
        const RangeCount* range = nullptr;
        std::uint32_t test = 0;
    };

    std::vector<const TestModule*> parts_; ///< For each test; null if it ran nothing here.
    std::vector<Row> rows_;                ///< By address.
    std::uint64_t longest_range_ = 0;
};

/// How often one function ran a line for a test.
struct TestLine {
    std::uint32_t file = 0; ///< In the SourceCatalog.
    std::uint32_t line = 0;
    std::uint32_t test = 0;
    std::uint64_t count = 0;
};

/// By file and line.
using LineCounts = std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t>;

void add_test_lines(const LineCounts& counts, std::span<const std::uint32_t> tests, std::vector<TestLine>& lines);

/// Fills in Model::tests and Line::tests, while the files are still numbered as in the catalog. No test is credited
/// with a line that the whole run does not show to have run.
void add_tests(Model& model, const std::vector<TestCounts>& tests, std::vector<TestLine> lines);

} // namespace emucov
