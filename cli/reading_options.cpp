#include "cli/reading_options.hpp"

#include "profile/file.hpp"
#include "support/error.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <set>

namespace emucov {

namespace fs = std::filesystem;

void add_profile_arguments(CLI::App& command, std::vector<fs::path>& inputs) {
    command.add_option("DIR|PROFILE", inputs, "Profiles, or folders of them (default: $EMUCOV_OUT, else emucov.out)")
        ->type_name("");
}

std::vector<fs::path> collect_profiles(std::vector<fs::path> inputs) {
    if (inputs.empty()) {
        inputs.push_back(default_profile_directory());
    }
    std::vector<fs::path> profiles;
    std::set<fs::path> seen;
    for (const fs::path& input : inputs) {
        const std::string name = printable(input.string());
        std::error_code error;
        const fs::file_status status = fs::status(input, error);
        if (error) {
            fail("no profiles in {}: {}; `emucov run` writes them", name, error.message());
        }
        if (is_regular_file(status) && is_elf_file(input)) {
            fail("{0} is a program, not a profile; use `emucov run {0}` first, or `emucov static {0}`", name);
        }
        const std::vector<fs::path> found = is_directory(status) ? find_profiles(input) : std::vector{input};
        if (found.empty()) {
            fail("no profiles in {}; `emucov run` writes them", name);
        }
        for (const fs::path& profile : found) {
            // A profile that is named twice, or by itself and by its folder, was still only one run.
            const fs::path identity = fs::canonical(profile, error);
            if (seen.insert(error ? profile : identity).second) {
                profiles.push_back(profile);
            }
        }
    }
    return profiles;
}

void add_summary_options(CLI::App& command, SummaryChoice& summary) {
    const std::string heading = "The summary";
    command.add_flag("--mix", summary.options.mix, "Add the instruction mix and the sizes of memory accesses")
        ->group(heading);
    command.add_option("--function", summary.options.functions, "Show a function's cost, callers, callees and mix")
        ->type_name("NAME")
        ->group(heading);
    command.add_option("--line", summary.options.lines, "Show a line's verdict, tests, cost and mix")
        ->type_name("FILE:LINE")
        ->group(heading);
    command.add_option("--top", summary.options.top, "The length of ranked lists (default: 10; 0 shows all rows)")
        ->type_name("N")
        ->group(heading);
    command.add_flag("-q,--quiet", summary.quiet, "Print no summary")->group(heading);
}

void present(const Model& model, const OutputOptions& outputs, const SummaryChoice& summary) {
    write_outputs(model, outputs);
    if (!summary.quiet && !outputs.uses_standard_output()) {
        print(render_summary(model, outputs.report, summary.options));
    }
}

void add_gate(CLI::App& command, const std::string& names, std::optional<Percentage>& value,
              const std::string& description, bool may_exceed_whole) {
    const auto remember = [&value, name = names.substr(0, names.find(',')), may_exceed_whole](const std::string& text) {
        value = Percentage::parse(name, text, may_exceed_whole);
    };
    command.add_option_function<std::string>(names, remember, description)
        ->type_name("PERCENT")
        ->group("Gates (the status is 1 if one fails)");
}

int status_after(const std::vector<std::string>& failed_gates) {
    for (const std::string& failure : failed_gates) {
        say(failure);
    }
    return failed_gates.empty() ? 0 : static_cast<int>(Status::ThresholdMissed);
}

} // namespace emucov
