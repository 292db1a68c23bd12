#include "report/model/statements.hpp"

#include <algorithm>

namespace emucov {
namespace {

/// The last function of a section may end in rows that own nothing, and so lie on the next function's first
/// instruction. That function's own rows start with the one nearest to its declaration.
std::span<const LineRow> without_leftovers(std::span<const LineRow> rows, const DebugFunction& function) {
    std::size_t opening = 0;
    std::uint32_t nearest = no_index;
    for (std::size_t index = 0; index < rows.size() && rows[index].address == rows.front().address; ++index) {
        const LineRow& row = rows[index];
        if (row.file == function.file && row.line >= function.line && row.line < nearest) {
            nearest = row.line;
            opening = index;
        }
    }
    return rows.subspan(opening);
}

void add_rows(const FunctionCode& code, std::span<const LineRow> rows, bool marks_statements, BinarySources& sources,
              std::vector<Statement>& statements) {
    std::uint32_t index = rows.empty() ? 0 : code.first_from(rows.front().address);
    std::uint32_t view = 0;
    for (std::size_t position = 0; position < rows.size(); ++position) {
        const LineRow& row = rows[position];
        view = position != 0 && rows[position - 1].address == row.address ? view + 1 : 0;
        while (index < code.size() && code.instructions[index].address < row.address) {
            ++index;
        }
        if ((row.is_statement == 0 && marks_statements) || row.line == 0 || index == code.size() ||
            code.instructions[index].address != row.address || code.steps[index].padding ||
            code.steps[index].exemption != Exemption::None) {
            continue;
        }
        statements.push_back({.index = index,
                              .view = view,
                              .file = sources.index_of(row.file),
                              .line = row.line,
                              .column = row.column,
                              .owns_code = position + 1 == rows.size() || rows[position + 1].address != row.address,
                              .count = code.times_effective(index)});
    }
}

} // namespace

std::vector<Statement> find_statements(const FunctionCode& code, std::span<const CodeSpan* const> spans,
                                       const CompiledFunction* compiled, const DebugInfo& info,
                                       BinarySources& sources) {
    const bool marks_statements = compiled == nullptr || info.units[compiled->unit].marks_statements;
    std::vector<Statement> statements;
    for (const CodeSpan* span : spans) {
        std::span<const LineRow> rows(std::ranges::lower_bound(info.rows, span->begin, {}, &LineRow::address),
                                      std::ranges::lower_bound(info.rows, span->end, {}, &LineRow::address));
        if (compiled != nullptr && span->begin == compiled->body().entry) {
            rows = without_leftovers(rows, info.functions[compiled->body().function]);
        }
        add_rows(code, rows, marks_statements, sources, statements);
    }
    return statements;
}

} // namespace emucov
