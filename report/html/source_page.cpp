#include "report/html/source_page.hpp"

#include "report/analysis/figures.hpp"
#include "report/analysis/mix.hpp"
#include "report/analysis/wording.hpp"
#include "report/append.hpp"
#include "report/html/assets.hpp"
#include "report/model/source_text.hpp"
#include "report/writers/json_format.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <set>

namespace emucov {
namespace {

constexpr std::size_t hash_digits = 16;
constexpr std::string_view page_suffix = ".html";

struct StateMarkup {
    std::string_view style;
    std::string_view mark;
};

/// In the order of LineState. Each has a sign as well as a colour.
constexpr StateMarkup state_markup[] = {
    {"uncounted", ""}, {"missed", "✗"}, {"partial", "◐"}, {"hit", "✓"}, {"undecided", "?"}};

/// Tabs are kept for the browser to lay out, and other control characters are spelled out.
std::string source_markup(std::string_view source) {
    std::string text;
    for (const std::string_view piece : split(source, '\t')) {
        text += printable(piece) + '\t';
    }
    text.pop_back();
    return escape_html(text);
}

/// From 0 to 10, in proportion to the file's hottest line. Any cost at all gives 1.
std::uint64_t heat(std::uint64_t ir, std::uint64_t hottest) {
    constexpr std::uint64_t levels = 10;
    return ir == 0 ? 0 : 1 + scaled({ir, hottest}, levels - 1);
}

/// Ends a JSON list or object, each of whose elements was followed by a comma.
void close(std::string& json, std::string_view ending) {
    if (json.back() == ',') {
        json.pop_back();
    }
    json += ending;
}

class LineWriter {
public:
    LineWriter(const Model& model, const SourceFile& file) : is_static_(is_static(model)) {
        for (const Line& line : file.lines) {
            hottest_ = std::max(hottest_, weight(line));
        }
    }

    void add_text(std::uint32_t number, std::string_view source) {
        append(markup_, fmt::runtime(text_row_), fmt::arg("number", number), fmt::arg("source", source_markup(source)));
    }

    void add_code(const Line& line, std::string_view source) {
        const StateMarkup state = state_markup[static_cast<int>(is_static_ ? LineState::Uncounted : line.state())];
        const Ratio branches = line.branch_ratio();
        const std::string why = is_static_ ? "" : explain_verdict(line);
        const std::string runs = line.undecided ? "?" : with_commas(line.count);
        const std::string outcomes = is_static_ ? with_commas(branches.total) : fraction(branches);
        append(markup_, fmt::runtime(code_row_), fmt::arg("number", line.number), fmt::arg("state", state.style),
               fmt::arg("mark", state.mark), fmt::arg("runs", line.counted && !is_static_ ? runs : ""),
               fmt::arg("branches", branches.total != 0 ? outcomes : ""),
               fmt::arg("heat", heat(weight(line), hottest_)),
               fmt::arg("ir", weight(line) != 0 ? with_commas(weight(line)) : ""),
               fmt::arg("source", source_markup(source)),
               fmt::arg("why",
                        why.empty() ? "" : fmt::format(R"(<span class="why">{}</span>)", escape_html(printable(why)))));
    }

    std::string take() { return std::move(markup_); }

private:
    [[nodiscard]] std::uint64_t weight(const Line& line) const {
        return is_static_ ? line.instructions.size() : line.ir;
    }

    // These two are format strings: the template engine would take ten times as long.
    std::string_view text_row_ = html_assets().at("text_line.html");
    std::string_view code_row_ = html_assets().at("code_line.html");
    bool is_static_;
    std::uint64_t hottest_ = 0;
    std::string markup_;
};

std::string text_json(std::string_view text) {
    return json_string(printable(text));
}

void append_branch(std::string& data, const Branch& branch) {
    append(data, R"({{"text":{},"outcomes":[)", text_json(subject_of(branch)));
    for (std::size_t outcome = 0; outcome < branch.outcomes.size(); ++outcome) {
        append(data, "[{},{},{:d}],", text_json(outcome_label(branch, outcome)), branch.outcomes[outcome],
               branch.is_undecided(outcome));
    }
    close(data, "]},");
}

void append_decision(std::string& data, const Decision& decision) {
    append(data, R"({{"text":{},"seen":[)", text_json(decision.text));
    for (const Decision::TestVector& vector : decision.seen) {
        append(data, R"(["{}",{}],)", describe(vector), vector.count);
    }
    close(data, R"(],"conditions":[)");
    for (const Decision::Condition& condition : decision.conditions) {
        append(data, R"([{},"{}","{}"],)", text_json(condition.text),
               condition.covered     ? "hit"
               : condition.undecided ? "undecided"
                                     : "missed",
               describe_state(condition));
    }
    close(data, "]},");
}

/// Lines refer to tests by number, so that a page holds each name once.
void append_test_names(std::string& data, const Model& model, const SourceFile& file) {
    std::set<std::uint32_t> tests;
    for (const Line& line : file.lines) {
        for (const TestHit& hit : line.tests) {
            tests.insert(hit.test);
        }
    }
    data += R"("tests":{)";
    for (const std::uint32_t test : tests) {
        append(data, R"("{}":{},)", test, text_json(model.tests[test].name));
    }
    close(data, "},");
}

/// Adds a member that holds a list, unless that is empty. `append_element` ends each element with a comma.
template <typename List, typename Append>
void append_list(std::string& data, std::string_view key, List&& list, Append append_element) {
    if (!list.empty()) {
        append(data, R"("{}":[)", key);
        for (const auto& element : list) {
            append_element(data, element);
        }
        close(data, "],");
    }
}

} // namespace

std::string source_page_name(const SourceFile& file) {
    constexpr std::size_t longest_stem = 80;
    std::string stem = file_name_of(file.name).substr(0, longest_stem);
    std::ranges::replace_if(stem, [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
    const std::string hash = content_hash({reinterpret_cast<const std::uint8_t*>(file.name.data()), file.name.size()});
    return fmt::format("{}.{}{}", stem, hash.substr(0, hash_digits), page_suffix);
}

bool is_source_page_name(std::string_view name) {
    const std::vector<std::string_view> parts = split(name, '.');
    return parts.size() == 3 && name.ends_with(page_suffix) && parts[1].size() == hash_digits &&
           parts[1].find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string link_to(const Model& model, std::uint32_t file, std::uint32_t line) {
    return file != no_index && model.files[file].in_scope
               ? fmt::format("{}#L{}", source_page_name(model.files[file]), line)
               : "";
}

/// Adds the source line that a direct jump goes to, and a link to it.
void SourcePages::append_target(std::string& data, InstructionRef ref) {
    const Binary& binary = model_.binaries[ref.binary];
    const CodeInstruction& from = model_.instruction(ref);
    const std::optional<std::uint64_t> address = from.flow == Flow::Jump ? disassembler_.target(ref) : std::nullopt;
    const std::uint32_t index = address ? binary.find(*address) : no_index;
    if (index == no_index || binary.instructions[index].line == 0) {
        return;
    }
    const CodeInstruction& to = binary.instructions[index];
    if (to.file == from.file) {
        append(data, R"(,"line {0}","#L{0}")", to.line);
    } else {
        append(data, R"(,{},"{}")", text_json(fmt::format("{}:{}", file_name_of(model_.files[to.file].name), to.line)),
               link_to(model_, to.file, to.line));
    }
}

void SourcePages::append_copy(std::string& data, std::span<const InstructionRef> copy, const Remarks& remarks) {
    append(data, R"({{"name":{},"rows":[)", text_json(namer_.name(copy.front())));
    for (const InstructionRef ref : copy) {
        const CodeInstruction& instruction = model_.instruction(ref);
        const InstructionText text = disassembler_.text(ref);
        const Remark remark = remarks.on(ref);
        // emucov-line.js names these in the same order.
        append(data, R"(["{:#x}",{},{},"{}",{},{},{:d})", instruction.address, json_string(text.mnemonic),
               json_string(text.operands), describe(instruction.kind), model_.execution(ref).count,
               text_json(remark.text), remark.outcome_missed);
        append_target(data, ref);
        data += "],";
    }
    close(data, "]},");
}

/// Adds what a line opens into.
void SourcePages::append_line(std::string& data, const SourceFile& file, const Line& line) {
    const Remarks remarks(model_, &line);
    append(data, R"("{}":{{)", line.number);
    append_list(data, "copies", copies_of(model_, line),
                [&](std::string& out, std::span<const InstructionRef> copy) { append_copy(out, copy, remarks); });
    if (!is_static(model_)) {
        append_list(data, "functions", std::ranges::equal_range(file.functions, line.number, {}, &Function::line),
                    [](std::string& out, const Function& function) {
                        append(out, "[{},{},{:d},{}],", text_json(function.name), function.count, function.undecided,
                               text_json(function.reason));
                    });
        append_list(data, "branches", line.branches | std::views::filter(&Branch::from_source), append_branch);
        append_list(data, "decisions", std::span(line.decisions), append_decision);
        append_list(data, "tests", line.tests,
                    [](std::string& out, const TestHit& hit) { append(out, "[{},{}],", hit.test, hit.count); });
    }
    close(data, "},");
}

Page SourcePages::page(const SourceFile& file) {
    const std::vector<std::string> source = read_source_lines(file);
    LineWriter writer(model_, file);
    std::string data = "{";
    std::uint32_t number = 1;
    for (const Line& line : file.lines) {
        for (; number < line.number && number <= source.size(); ++number) {
            writer.add_text(number, source[number - 1]);
        }
        writer.add_code(line, line.number <= source.size() ? std::string_view(source[line.number - 1]) : "");
        number = line.number + 1;
        append_line(data, file, line);
    }
    for (; number <= source.size(); ++number) {
        writer.add_text(number, source[number - 1]);
    }
    // The first line of a function that was only ever inlined may have no code and no count.
    std::uint32_t previous = 0;
    for (const Function& function : file.functions) {
        if (std::exchange(previous, function.line) != function.line && file.find_line(function.line) == nullptr) {
            append_line(data, file, {.number = function.line});
        }
    }
    append_test_names(data, model_, file);
    close(data, "}");
    return {.values = {{"heading", printable(file.name)},
                       {"path", valid_utf8(printable(file.path))},
                       {"found", file.found},
                       {"stale", file.stale},
                       {"undecided", is_static(model_) ? "" : undecided_sentence(model_, file.totals)},
                       {"cards", coverage_cards(model_, file.totals)}},
            .data = std::move(data),
            .lines = writer.take()};
}

} // namespace emucov
