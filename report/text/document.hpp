#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

struct Column {
    enum class Kind : std::uint8_t {
        Number, ///< Aligned right.
        Words,  ///< Aligned left.
        Name,   ///< Aligned left, and the user's own text, which Markdown shows as code.
        Symbol, ///< A name that is abbreviated if it is long.
    };

    std::string heading;
    Kind kind = Kind::Number;
};

struct Table {
    std::vector<Column> columns;
    std::vector<std::vector<std::string>> rows;
    std::vector<std::string> total; ///< A last row that stands out, or empty.
};

/// Headings, paragraphs and tables, as text for a terminal or as Markdown. Whatever it is given stays text.
class Document {
public:
    enum class Style : std::uint8_t { Plain, Markdown };

    explicit Document(Style style) : style_(style) {}

    void title(std::string_view text);
    void heading(std::string_view text);
    void paragraph(std::string_view text);
    void table(Table table);
    /// Says how many rows the table before it left out, if any.
    void left_out(std::size_t count, std::string_view noun);

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    void start_block();
    void plain_table(const Table& table);
    void markdown_table(const Table& table);

    Style style_;
    std::string text_;
    bool after_heading_ = false;
};

/// The columns that the text takes on a terminal, if no character is wide.
std::size_t display_width(std::string_view text);

} // namespace emucov
