#include "report/diff/saved_report.hpp"

#include "report/analysis/figures.hpp"
#include "report/writers/json_format.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <nlohmann/json.hpp>

#include <set>

namespace emucov {
namespace {

using nlohmann::json;

using Lists = std::map<std::string, std::vector<json>>;

/// Parses a report, but skips its instructions, lines and mixes, which make up most of it. The files and routines go
/// into `lists`, because the parser would take quadratic time to filter them in place.
json parse_outline(const std::string& text, Lists& lists) {
    constexpr int element_depth = 2;
    constexpr int deepest = 16;
    static const std::set<std::string, std::less<>> bulk = {"instructions", "lines", "mix", "inclusive"};
    std::string section;
    return json::parse(text, [&](int depth, json::parse_event_t event, json& value) {
        if (event == json::parse_event_t::key && depth == 1) {
            section = value.get<std::string>();
        }
        const bool in_list = section == "files" || section == "routines" || section == "calls";
        if (in_list && event == json::parse_event_t::key && depth == element_depth + 1) {
            return !bulk.contains(value.get_ref<const std::string&>());
        }
        if (in_list && event == json::parse_event_t::object_end && depth == element_depth) {
            if (section != "calls") {
                lists[section].push_back(value);
            }
            return false;
        }
        return depth < deepest;
    });
}

Ratio ratio_from(const json& value) {
    return {value.at("covered"), value.at("total"), value.value("undecided", std::uint64_t{0})};
}

std::set<std::string> counting_options_from(const json& counting) {
    std::set<std::string> options;
    for (const auto& [is_given, option] : {std::pair(counting.at("branches") == "machine", "--branches machine"),
                                           std::pair(counting.at("discarded") == false, "--no-count-discarded"),
                                           std::pair(counting.at("compiler_code") == true, "--count-compiler-code"),
                                           std::pair(counting.at("markers") == false, "--no-markers"),
                                           std::pair(counting.value("baseline", false), "--baseline")}) {
        if (is_given) {
            options.insert(option);
        }
    }
    return options;
}

SavedFigures figures_from(const json& owner, const char* cost_key, bool is_static) {
    const json& events = owner.at(is_static ? "facts" : cost_key);
    const auto event = [&](const char* name) { return events.at(name).get<std::uint64_t>(); };
    return is_static ? SavedFigures{event("DIr"), event("MrSize") + event("MwSize")}
                     : SavedFigures{event("Ir"), event("RdBytes") + event("WrBytes")};
}

SavedReport interpret(const json& outline, const std::vector<json>& files, const std::vector<json>& routines) {
    SavedReport report{.is_static = outline.at("profiles") == 0,
                       .profiles = outline.at("profiles"),
                       .settings = outline.at("settings"),
                       .version = outline.at("version")};
    if (report.version > 1) {
        report.counting_options = counting_options_from(outline.at("counting"));
        report.counts_source = outline.at("counting").at("discarded") == true && !outline.at("discarded").empty();
    }
    const json binaries = outline.value("binaries", json::array());
    for (const json& binary : binaries) {
        if (binary.value("baseline", false)) {
            continue;
        }
        report.architectures.insert(binary.at("architecture").get<std::string>());
    }
    report.cpus = outline.value("cpus", std::set<std::string>());
    const json& totals = outline.at("totals");
    report.whole = figures_from(outline, "cost", report.is_static);
    report.whole.lines = ratio_from(totals.at("lines"));
    report.whole.branches = ratio_from(totals.at("branches"));
    report.entered_functions = ratio_from(totals.at("functions"));
    for (const json& note : outline.value("notes", json::array())) {
        report.missing_binaries += note.at("kind") == "missing_binary" ? 1 : 0;
        if (note.value("incomplete", false)) {
            report.gaps.push_back(note.at("text"));
        }
    }

    // A compiler's clones, such as "f.constprop.0", come and go between builds, so they count as their function.
    std::map<std::size_t, SavedFigures*> owners;
    for (const json& file : files) {
        if (file.value("optimised_without_source", false)) {
            report.gaps.push_back(
                fmt::format("{} is optimised, and its source was not found", file.at("name").get<std::string>()));
        }
        for (const json& function : file.value("functions", json::array())) {
            report.counts_source = report.counts_source || function.value("parsed", false);
            SavedFigures& figures = report.functions[function.at("name")][file.at("name")];
            figures += {.lines = ratio_from(function.at("lines")), .branches = ratio_from(function.at("branches"))};
            for (const json& routine : function.at("routines")) {
                owners.emplace(routine.get<std::size_t>(), &figures);
            }
        }
    }
    for (std::size_t index = 0; index < routines.size(); ++index) {
        const json& routine = routines[index];
        const json& number = routine.at("file");
        const std::size_t file = number.is_null() ? files.size() : number.get<std::size_t>();
        const std::string file_name = file < files.size() ? files[file].at("name").get<std::string>() : "";
        std::string name = routine.at("name");
        if (name.starts_with("0x")) {
            name += " in " + file_name_of(binaries.at(routine.at("binary").get<std::size_t>()).at("path"));
        }
        SavedFigures& figures = owners.contains(index) ? *owners[index] : report.functions[name][file_name];
        figures += figures_from(routine, "self", report.is_static);
    }
    return report;
}

} // namespace

SavedFigures& SavedFigures::operator+=(const SavedFigures& other) {
    instructions += other.instructions;
    bytes += other.bytes;
    lines += other.lines;
    branches += other.branches;
    return *this;
}

SavedReport read_saved_report(const std::filesystem::path& path) {
    const std::string name = printable(path.string());
    const std::string text = read_file(path);
    try {
        Lists lists;
        const json outline = parse_outline(text, lists);
        if (!outline.is_object() || outline.value("format", "") != json_format_name) {
            fail("{} is not a report from `emucov report --json`", name);
        }
        if (const json& number = outline.at("version");
            !number.is_number_unsigned() || number < 1 || number > json_format_version) {
            fail("{} has version {} of the JSON format; this emucov reads versions 1 to {}", name, number.dump(),
                 json_format_version);
        }
        return interpret(outline, lists["files"], lists["routines"]);
    } catch (const json::parse_error& error) {
        fail("{} is not a whole report from `emucov report --json`: it stops being JSON at byte {}", name,
             with_commas(error.byte));
    } catch (const json::exception& error) {
        fail("{} is damaged: {}", name, printable(error.what()));
    }
}

} // namespace emucov
