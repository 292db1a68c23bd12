#include "report/text/stack_tables.hpp"

#include "report/analysis/figures.hpp"
#include "report/analysis/stack_limits.hpp"
#include "support/text.hpp"

#include <fmt/format.h>

namespace emucov {

void add_stack_table(Document& document, const Model& model, std::size_t top) {
    if (model.stacks.empty()) {
        return;
    }
    Table table{.columns = {{"Bytes"}, {"Stack", Column::Kind::Symbol}, {"Deepest call chain", Column::Kind::Name}}};
    for (const DeepestStack& stack : std::span(model.stacks).first(rows_shown(model.stacks.size(), top))) {
        table.rows.push_back({with_commas(stack.bytes), stack.name, short_chain(stack)});
    }
    const std::size_t left_out = model.stacks.size() - table.rows.size();
    document.heading("Stack use");
    document.table(std::move(table));
    document.left_out(left_out, "stack");
}

void add_stack_chains(Document& document, const Model& model, std::size_t top) {
    const std::size_t shown = rows_shown(model.stacks.size(), top);
    for (const DeepestStack& stack : std::span(model.stacks).first(shown)) {
        Table table{
            .columns = {{"Frame"}, {"Total"}, {"Function", Column::Kind::Symbol}, {"Where", Column::Kind::Name}}};
        std::uint64_t total = 0;
        for (const DeepestStack::Frame& frame : stack.chain) {
            const std::string omitted =
                frame.omitted_after != 0 ? fmt::format(" and {}", counted(frame.omitted_after, "more call")) : "";
            table.rows.push_back({with_commas(frame.bytes), with_commas(total += frame.bytes), frame.name + omitted,
                                  frame.routine != no_index ? place_of(model, model.routines[frame.routine]) : ""});
        }
        document.heading(fmt::format("Stack {}: {}", stack.name, counted(stack.bytes, "byte")));
        document.table(std::move(table));
    }
    document.left_out(model.stacks.size() - shown, "stack");
    if (model.stacks.empty()) {
        document.paragraph("No stack use was recorded.");
    }
}

} // namespace emucov
