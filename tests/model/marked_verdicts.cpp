#include "tests/model/marked_verdicts.hpp"

#include "report/model/source_text.hpp"

namespace emucov::test {

void expect_marked_verdicts(const Model& model) {
    int marks = 0;
    for (const auto& file : model.files_in_scope()) {
        const std::vector<std::string> text = read_source_lines(file);
        for (std::uint32_t number = 1; number <= text.size(); ++number) {
            const Line* line = file.find_line(number);
            const LineState state = line != nullptr ? line->state() : LineState::Uncounted;
            const char* verdict = state == LineState::Uncounted   ? "// no statement"
                                  : state == LineState::Missed    ? "// missed"
                                  : state == LineState::Undecided ? "// undecided"
                                                                  : "// ran";
            for (const char* mark : {"// ran", "// missed", "// no statement"}) {
                if (text[number - 1].ends_with(mark)) {
                    ++marks;
                    EXPECT_STREQ(verdict, mark) << text[number - 1];
                }
            }
        }
    }
    EXPECT_GT(marks, 0);
}

Outcomes outcomes_on(const Model& model, const std::string& marker) {
    Outcomes all;
    for (const Branch& branch : line_with(model, marker).branches) {
        all.push_back(branch.outcomes);
    }
    return all;
}

Model measure_built_by(const Arguments& compiler, const std::string& name, const std::string& source) {
    write_scratch(name, source);
    output_of(compiler + Arguments{"-g", name, "-o", "guest"});
    return measure(guest_in_scratch("guest"));
}

} // namespace emucov::test
