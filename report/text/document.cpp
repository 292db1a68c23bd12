#include "report/text/document.hpp"

#include "report/analysis/figures.hpp"
#include "report/append.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace emucov {
namespace {

/// A longer cell, such as the name of a template instance, pushes its own row out and no other.
constexpr std::size_t widest_column = 72;

/// A template instance's name can run to pages. A long one loses its template arguments, and then its end.
std::string abbreviated(const std::string& name) {
    constexpr std::size_t long_name = 100;
    constexpr std::size_t longest_name = 300;
    if (name.size() <= long_name) {
        return name;
    }
    std::string text;
    int depth = 0;
    for (const char character : name) {
        if (character == '<' && (depth > 0 || !(text.ends_with("operator") || text.ends_with("operator<")))) {
            text += depth++ == 0 ? "<...>" : "";
        } else if (depth > 0) {
            depth -= character == '>' ? 1 : 0;
        } else {
            text += character;
        }
    }
    text = depth == 0 ? text : name;
    const std::size_t cut = text.size() > longest_name ? text.rfind(' ', longest_name) : std::string::npos;
    return cut != std::string::npos ? text.substr(0, cut) + " ..." : text;
}

std::string markdown_words(std::string_view text) {
    constexpr std::string_view markup = "\\`*_[]<>|&~#$!@";
    std::string escaped;
    for (const char character : printable(text)) {
        if (markup.find(character) != std::string_view::npos) {
            escaped += '\\';
        }
        escaped += character;
    }
    return escaped;
}

/// A code span for a table's cell. Unlike escaped words, it can never become a link, a mention or an emoji.
std::string markdown_code(std::string_view text) {
    std::string content;
    for (const char character : printable(text)) {
        content += character == '|' ? std::string("\\|") : std::string(1, character);
    }
    std::string fence = "`";
    while (content.find(fence) != std::string::npos) {
        fence += '`';
    }
    return content.empty() ? "" : fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", content);
}

} // namespace

std::size_t display_width(std::string_view text) {
    constexpr unsigned continuation_mask = 0xC0;
    constexpr unsigned continuation = 0x80;
    return std::ranges::count_if(text, [](unsigned char byte) { return (byte & continuation_mask) != continuation; });
}

void Document::start_block() {
    if (!text_.empty() && (style_ == Style::Markdown || !after_heading_)) {
        text_ += '\n';
    }
    after_heading_ = false;
}

void Document::title(std::string_view text) {
    start_block();
    text_ += (style_ == Style::Markdown ? "## " + markdown_words(text) : printable(text)) + '\n';
}

void Document::heading(std::string_view text) {
    start_block();
    text_ += (style_ == Style::Markdown ? "### " + markdown_words(text) : printable(text) + ':') + '\n';
    after_heading_ = true;
}

void Document::paragraph(std::string_view text) {
    start_block();
    text_ += (style_ == Style::Markdown ? markdown_words(text) : printable(text)) + '\n';
}

void Document::left_out(std::size_t count, std::string_view noun) {
    if (count != 0) {
        after_heading_ = true;
        paragraph(fmt::format("... and {}", counted(count, fmt::format("more {}", noun))));
    }
}

void Document::table(Table table) {
    for (std::vector<std::string>& row : table.rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            if (table.columns[column].kind == Column::Kind::Symbol) {
                row[column] = abbreviated(row[column]);
            }
        }
    }
    start_block();
    if (style_ == Style::Markdown) {
        markdown_table(table);
    } else {
        plain_table(table);
    }
}

void Document::plain_table(const Table& table) {
    std::vector<std::vector<std::string>> rows(1);
    std::ranges::transform(table.columns, std::back_inserter(rows.front()), &Column::heading);
    std::ranges::copy(table.rows, std::back_inserter(rows));
    if (!table.total.empty()) {
        rows.push_back(table.total);
    }
    std::vector<std::size_t> widths(table.columns.size());
    for (std::vector<std::string>& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            row[column] = printable(row[column]);
            widths[column] = std::max(widths[column], std::min(display_width(row[column]), widest_column));
        }
    }
    for (const std::vector<std::string>& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            const std::string padding(widths[column] - std::min(widths[column], display_width(row[column])), ' ');
            const bool right = table.columns[column].kind == Column::Kind::Number;
            text_ += (right ? padding + row[column] : row[column] + padding) + "  ";
        }
        text_.erase(text_.find_last_not_of(' ') + 1);
        text_ += '\n';
    }
}

void Document::markdown_table(const Table& table) {
    std::string rule = "|";
    text_ += '|';
    for (const Column& column : table.columns) {
        append(text_, " {} |", markdown_words(column.heading));
        rule += column.kind == Column::Kind::Number ? "--:|" : ":--|";
    }
    append(text_, "\n{}\n", rule);
    for (const std::vector<std::string>& row : table.rows) {
        text_ += '|';
        for (std::size_t column = 0; column < row.size(); ++column) {
            const bool is_name =
                table.columns[column].kind != Column::Kind::Number && table.columns[column].kind != Column::Kind::Words;
            append(text_, " {} |", is_name ? markdown_code(row[column]) : markdown_words(row[column]));
        }
        text_ += '\n';
    }
    if (!table.total.empty()) {
        text_ += '|';
        for (const std::string& cell : table.total) {
            const std::string_view trimmed = std::string_view(cell).substr(0, cell.find_last_not_of(' ') + 1);
            text_ += trimmed.empty() ? " |" : fmt::format(" **{}** |", markdown_words(trimmed));
        }
        text_ += '\n';
    }
}

} // namespace emucov
