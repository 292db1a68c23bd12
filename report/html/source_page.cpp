#include "report/html/source_page.hpp"

#include "report/analysis/figures.hpp"
#include "report/analysis/mix.hpp"
#include "report/append.hpp"
#include "report/html/assets.hpp"
#include "report/model/source_text.hpp"
#include "report/writers/json_format.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <algorithm>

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
        const std::string outcomes = is_static_ ? with_commas(branches.total) : fraction(branches);
        append(
            markup_, fmt::runtime(code_row_), fmt::arg("number", line.number), fmt::arg("state", state.style),
            fmt::arg("mark", state.mark), fmt::arg("runs", line.counted && !is_static_ ? with_commas(line.count) : ""),
            fmt::arg("branches", branches.total != 0 ? outcomes : ""), fmt::arg("heat", heat(weight(line), hottest_)),
            fmt::arg("ir", weight(line) != 0 ? with_commas(weight(line)) : ""),
            fmt::arg("source", source_markup(source)));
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

void SourcePages::append_copies(std::string& data, const Line& line) {
    append(data, R"("{}":[)", line.number);
    for (const std::span<const InstructionRef> copy : copies_of(model_, line)) {
        append(data, R"({{"name":{},"rows":[)", json_string(printable(namer_.name(copy.front()))));
        for (const InstructionRef ref : copy) {
            const CodeInstruction& instruction = model_.instruction(ref);
            const InstructionText text = disassembler_.text(ref);
            const Remark remark = remark_on(model_, ref, &line);
            // emucov-source.js names these in the same order.
            append(data, R"(["{:#x}",{},{},"{}",{},{},{:d}],)", instruction.address, json_string(text.mnemonic),
                   json_string(text.operands), describe(instruction.kind), model_.execution(ref).count,
                   json_string(printable(remark.text)), remark.outcome_missed);
        }
        close(data, "]},");
    }
    close(data, "],");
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
        if (!line.instructions.empty()) {
            append_copies(data, line);
        }
    }
    for (; number <= source.size(); ++number) {
        writer.add_text(number, source[number - 1]);
    }
    close(data, "}");
    return {.values = {{"heading", printable(file.name)},
                       {"path", valid_utf8(printable(file.path))},
                       {"found", file.found},
                       {"stale", file.stale},
                       {"cards", coverage_cards(model_, file.totals)}},
            .data = std::move(data),
            .lines = writer.take()};
}

} // namespace emucov
