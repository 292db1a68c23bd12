#include "tests/model/measure.hpp"

#include "profile/file.hpp"
#include "report/model/source_text.hpp"
#include "support/error.hpp"

#include <algorithm>

namespace emucov::test {

Model model_of(const std::vector<Recording>& runs, const ModelOptions& options) {
    std::vector<std::filesystem::path> profiles;
    for (const Recording& run : runs) {
        std::ranges::copy(find_profiles(run.directory), std::back_inserter(profiles));
    }
    return build_model(profiles, options);
}

Model measure(const Guest& guest, const ModelOptions& options, const Arguments& arguments) {
    const Recording run = record_once(guest, {}, arguments);
    EXPECT_EQ(run.status, 0) << run;
    return model_of({run}, options);
}

const emucov::SourceFile& file_named(const Model& model, const std::string& ending) {
    for (const auto& file : model.files_in_scope()) {
        if (file.path.ends_with(ending)) {
            return file;
        }
    }
    fail("no file in scope ends in {}", ending);
}

const Function& function_named(const Model& model, const std::string& name) {
    for (const auto& file : model.files_in_scope()) {
        if (const auto found = std::ranges::find(file.functions, name, &Function::name);
            found != file.functions.end()) {
            return *found;
        }
    }
    fail("no function is named {}:\n{}", name, summarize(model));
}

const Routine& routine_named(const Model& model, const std::string& name) {
    const auto found = std::ranges::find(model.routines, name, &Routine::name);
    if (found == model.routines.end()) {
        fail("no routine is named {}", name);
    }
    return *found;
}

Line line_with(const Model& model, const std::string& marker) {
    for (const auto& file : model.files_in_scope()) {
        const std::vector<std::string> text = read_source_lines(file);
        for (std::uint32_t number = 1; number <= text.size(); ++number) {
            if (text[number - 1].find(marker) != std::string::npos) {
                const Line* line = file.find_line(number);
                return line != nullptr ? *line : Line{.number = number};
            }
        }
    }
    fail("no file in scope holds '{}'", marker);
}

std::uint64_t count_of(const Model& model, const std::string& marker) {
    const Line line = line_with(model, marker);
    EXPECT_TRUE(line.counted) << marker;
    return line.count;
}

std::string summarize(const Model& model) {
    std::string text;
    for (const auto& file : model.files_in_scope()) {
        const std::string name = std::filesystem::path(file.path).filename();
        for (const Line& line : file.counted_lines()) {
            text += fmt::format("{}:{}={}", name, line.number, line.count);
            for (const Branch& branch : line.branches) {
                text += ' ' + testing::PrintToString(branch.outcomes);
            }
            text += '\n';
        }
        for (const Function& function : file.functions) {
            text += fmt::format("{}:{} {}={}\n", name, function.line, function.name, function.count);
        }
    }
    return text;
}

std::string notes_of(const Model& model, Note::Kind kind) {
    std::string text;
    for (const Note& note : model.notes) {
        text += note.kind == kind ? note.text + '\n' : "";
    }
    return text;
}

Guest guest_in_scratch(const std::filesystem::path& relative) {
    return {scratch() / relative, scratch()};
}

} // namespace emucov::test
