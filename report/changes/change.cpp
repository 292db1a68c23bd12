#include "report/changes/change.hpp"

#include "report/analysis/figures.hpp"
#include "report/model/notes.hpp"
#include "report/model/source_paths.hpp"
#include "report/model/source_text.hpp"
#include "report/source/tokens.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace emucov {
namespace {

using AddedLines = std::map<std::uint32_t, std::string>;

/// Line numbers mean nothing if the patch is for another revision, so its text is compared with the file's.
void require_applied(const SourceFile& file, const std::vector<std::string>& source, const AddedLines& added) {
    const auto visible = [](std::string text) {
        std::erase_if(text, [](unsigned char each) { return each <= ' ' || each > '~'; });
        return text;
    };
    for (const auto& [number, text] : added) {
        if (number == 0 || number > source.size() || visible(source[number - 1]) != visible(text)) {
            fail("line {} of {} is not what the patch makes it; the patch must lead to the sources that were tested",
                 number, printable(file.name));
        }
    }
}

/// A line without its indentation and its comment.
std::string_view code_in(std::string_view line) {
    line = line.substr(0, std::min(line.find("//"), line.find("/*")));
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
    return line.substr(0, line.find_last_not_of(" \t") + 1);
}

/// Whether a statement goes on from one line to the next, because an operator or a bracket stands at the break.
bool continues(std::string_view line, std::string_view next) {
    constexpr std::string_view at_end = "([,=+-*/%&|^<>?.\"";
    constexpr std::string_view at_start = ")],=+-/%&|^<>?:.\"";
    return !line.ends_with(';') && (at_end.find(line.back()) != std::string_view::npos ||
                                    at_start.find(next.front()) != std::string_view::npos);
}

/// The numbers of the lines that a patch touches. A statement of several lines may be counted only on its first, so a
/// change further down in it selects that line too.
std::set<std::uint32_t> touched_lines(const SourceFile& file, const AddedLines& added) {
    const std::vector<std::string> source = read_source_lines(file);
    require_applied(file, source, added);
    std::set<std::uint32_t> touched;
    std::uint32_t statement = 0;
    std::string_view previous;
    for (std::uint32_t number = 1; number <= source.size(); ++number) {
        const std::string_view code = code_in(source[number - 1]);
        const Line* line = file.find_line(number);
        if (line != nullptr && line->counted) {
            statement = number;
        } else if (code.empty()) {
            continue;
        } else if (previous.empty() || !continues(previous, code)) {
            statement = 0;
        }
        if (added.contains(number)) {
            touched.insert({number, statement});
        }
        previous = code;
    }
    return touched;
}

/// `touched` is empty if the whole file is new.
ChangedFile narrow(const SourceFile& file, const std::optional<std::set<std::uint32_t>>& touched) {
    ChangedFile changed{.file = &file};
    for (const Line& line : file.lines) {
        if (touched && !touched->contains(line.number)) {
            continue;
        }
        changed.totals.instructions += line.instruction_ratio;
        if (line.counted) {
            changed.lines.push_back(&line);
            changed.totals.lines.add(line.count != 0, line.undecided);
            changed.totals.branches += line.branch_ratio();
            changed.totals.mcdc += mcdc_ratio(line);
        }
    }
    for (const Function& function : file.functions) {
        const auto first = std::ranges::lower_bound(changed.lines, function.line, {}, &Line::number);
        if (first != changed.lines.end() && (*first)->number <= std::max(function.line, function.end_line)) {
            changed.totals.functions.add(function.count != 0, function.undecided);
        }
    }
    return changed;
}

/// Whether a changed file defines a function. For a header, that function's body must hold a changed line, because most
/// changes to a header need no code. A body is a brace that follows parameters within one declaration.
bool changes_function(const std::string& path, const AddedLines& added) {
    const std::string text = read_file(path);
    const auto numbers = added | std::views::keys;
    const Language language = path.ends_with(".rs")   ? Language::Rust
                              : path.ends_with(".go") ? Language::Go
                                                      : Language::Cxx;
    const std::vector<Token> tokens =
        tokenize(text, language, std::vector<std::uint32_t>(numbers.begin(), numbers.end()));
    const auto text_at = [&](std::size_t index) {
        return index < tokens.size() ? tokens[index].text : std::string_view();
    };
    const bool is_header = !is_compiled_source(path);
    bool after_parameters = false;
    for (const Token& token : tokens) {
        if (token.text == "{" && after_parameters) {
            const std::size_t last = std::min<std::size_t>(token.partner, tokens.size() - 1);
            // In C and C++ a type may follow parentheses too, as in `struct ALIGNED(8) { ... } name;`.
            const bool is_type = language == Language::Cxx && (text_at(last + 1) == ";" || text_at(last + 2) == ";");
            const auto changed = added.lower_bound(token.line);
            if (!is_type && (!is_header || (changed != added.end() && changed->first <= tokens[last].line))) {
                return true;
            }
        }
        after_parameters = token.text == ")" || (after_parameters && !is_among(token.text, " ; = { } "));
    }
    return false;
}

std::vector<std::string> find_unbuilt(const Model& model, const Patch& patch, const ModelOptions& options) {
    std::set<std::string_view> built;
    for (const SourceFile& file : model.files) {
        // The DWARF may name a header although no code comes from it.
        if (file.in_scope || is_compiled_source(file.path) || is_system_path(file.path)) {
            built.insert(file.path);
        }
    }
    const std::string here = std::filesystem::current_path();
    std::vector<std::string> unbuilt;
    for (const auto& entry : patch.files) {
        const std::string& path = entry.first;
        const auto matches = [&](const std::string& glob) { return matches_glob(glob, path, here); };
        const bool in_scope = std::ranges::none_of(options.exclude, matches) &&
                              (options.include.empty() || std::ranges::any_of(options.include, matches));
        const bool is_source = is_compiled_source(path) || is_header_file(path);
        if (!entry.second.empty() && in_scope && is_source && !built.contains(path) &&
            changes_function(path, entry.second)) {
            unbuilt.push_back(valid_utf8(is_under(path, here) ? path.substr(here.size() + 1) : path));
        }
    }
    return unbuilt;
}

} // namespace

Change measure_change(const Model& model, const Patch& patch, const ModelOptions& options) {
    Change change{.description = valid_utf8(patch.description), .unbuilt = find_unbuilt(model, patch, options)};
    for (const SourceFile& file : model.files_in_scope()) {
        const auto patched = patch.files.find(file.path);
        const bool is_patched = patched != patch.files.end();
        if (!is_patched && !patch.untracked.contains(file.path)) {
            continue;
        }
        ChangedFile changed =
            narrow(file, is_patched ? std::optional(touched_lines(file, patched->second)) : std::nullopt);
        if (!changed.lines.empty()) {
            change.totals += changed.totals;
            change.files.push_back(std::move(changed));
        }
    }
    return change;
}

std::string unbuilt_sentence(const Change& change) {
    return fmt::format("{0} changed, but no binary was built from {1}; --baseline counts {1} as missed, and --exclude "
                       "leaves {1} out",
                       name_some(change.unbuilt), change.unbuilt.size() == 1 ? "it" : "them");
}

} // namespace emucov
