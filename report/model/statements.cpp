// Which rows of the line table to believe. A statement row normally counts as often as its instruction took effect.
// The exceptions below each answer one way in which optimisers misplace rows; `./dev bench verdicts` measures them.

#include "report/model/statements.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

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

class StatementFinder {
public:
    StatementFinder(const FunctionCode& code, BinarySources& sources, bool marks_statements)
        : code_(code), sources_(sources), marks_statements_(marks_statements) {
        for (std::uint32_t index = 0; index < code.size(); ++index) {
            if (is_users(index) && !code.instructions[index].opens_it_block) {
                OwnCode& own = own_code_[key(code.steps[index])];
                own.most = std::max(own.most, effective_count(index));
                own.any_work |= !is_plain_jump(index);
                own.any_instruction = true;
            }
        }
    }

    void add_rows(std::span<const LineRow> rows) {
        std::uint32_t index = rows.empty() ? 0 : code_.first_from(rows.front().address);
        std::uint32_t view = 0;
        for (std::size_t position = 0; position < rows.size(); ++position) {
            const LineRow& row = rows[position];
            view = position != 0 && rows[position - 1].address == row.address ? view + 1 : 0;
            while (index < code_.size() && code_.instructions[index].address < row.address) {
                ++index;
            }
            if ((row.is_statement == 0 && marks_statements_) || row.line == 0 || index == code_.size() ||
                code_.instructions[index].address != row.address || !is_users(index)) {
                continue;
            }
            add({.index = index,
                 .view = view,
                 .file = sources_.index_of(row.file),
                 .line = row.line,
                 .column = row.column,
                 .owns_code = position + 1 == rows.size() || rows[position + 1].address != row.address});
        }
    }

    /// When GCC duplicates code, some copies lose their statement rows. Calls are never made on speculation, so one
    /// that ran proves its line.
    std::vector<Statement> finish() {
        for (std::uint32_t index = 0; index < code_.size() && marks_statements_; ++index) {
            const FunctionCode::Step& step = code_.steps[index];
            if (code_.instructions[index].flow == Flow::Call && step.taken != 0 && is_users(index) &&
                own_code_[key(step)].latest) {
                statements_.push_back({.index = index,
                                       .view = no_index,
                                       .file = step.file,
                                       .line = step.line,
                                       .owns_code = true,
                                       .count = step.taken});
            }
        }
        return std::move(statements_);
    }

private:
    /// The instructions that a line has in this function.
    struct OwnCode {
        std::uint64_t most = 0; ///< The most times that one of them took effect.
        bool any_instruction = false;
        bool any_work = false;           ///< Whether there is more than jumps.
        std::optional<Statement> latest; ///< Its last statement so far.
    };

    template <typename Placed>
    static std::uint64_t key(const Placed& placed) {
        return std::uint64_t{placed.file} << 32 | placed.line;
    }

    [[nodiscard]] bool is_users(std::uint32_t index) const {
        return !code_.steps[index].padding && code_.steps[index].exemption == Exemption::None;
    }

    [[nodiscard]] bool is_plain_jump(std::uint32_t index) const {
        return code_.instructions[index].flow == Flow::Jump && !code_.instructions[index].conditional &&
               code_.steps[index].target != no_index;
    }

    /// Times an instruction did its work. An `it` does none: it stands for the first instruction that it guards.
    [[nodiscard]] std::uint64_t effective_count(std::uint32_t index) const {
        if (code_.instructions[index].opens_it_block && index + 1 < code_.size()) {
            ++index;
        }
        const FunctionCode::Step& step = code_.steps[index];
        if (code_.instructions[index].repeats) {
            return step.count - step.taken;
        }
        return code_.instructions[index].predicated ? step.passes : step.count;
    }

    void add(Statement statement) {
        OwnCode& own = own_code_[key(statement)];
        own.latest = statement;
        std::optional<std::uint64_t> count = effective_count(statement.index);
        if (key(statement) != key(code_.steps[statement.index])) {
            count = count_on_foreign_code(statement, own);
        } else if (!marks_statements_ && own.any_work && is_plain_jump(statement.index)) {
            // Clang gives the jump that ends an `if` to the line of the closing brace, as in `} else if (x) {`.
            count.reset();
        } else if (const std::uint32_t guarded = guarded_rest(statement); guarded != no_index) {
            count = std::min(*count, effective_count(guarded));
        }
        if (count) {
            statement.count = *count;
            statements_.push_back(statement);
        }
    }

    /// For a row that owns nothing and lies on another line's instruction. Empty if it proves nothing either way.
    std::optional<std::uint64_t> count_on_foreign_code(const Statement& statement, const OwnCode& own) {
        if (ends_previous_block(statement)) {
            last_before_label_ = statements_.size();
            // Where the line's own code ran too, the row is more likely in its place.
            return std::max(code_.fallen_into(statement.index), std::min(code_.steps[statement.index].count, own.most));
        }
        const std::uint64_t reached = code_.instructions[statement.index].repeats ? effective_count(statement.index)
                                                                                  : code_.steps[statement.index].count;
        if (const std::uint32_t nearest = nearest_own_instruction(statement); nearest != no_index) {
            const bool is_guarded = code_.instructions[nearest].predicated && !decides_itself(nearest);
            return is_guarded ? std::min(reached, code_.steps[nearest].passes) : reached;
        }
        const std::uint32_t condition = condition_after(statement);
        if (condition == no_index) {
            return effective_count(statement.index);
        }
        if (own.any_instruction) {
            return std::min(reached, own.most);
        }
        const std::optional<Statement>& test = own_code_[key(code_.steps[condition])].latest;
        const bool is_body = test && test->index == statement.index && test->column < statement.column;
        return is_body ? std::nullopt : std::optional(effective_count(statement.index));
    }

    /// LLVM may copy a line's operand ahead of the test that guards the line. Gives the instruction with which the line
    /// goes on after that test, or no_index.
    [[nodiscard]] std::uint32_t guarded_rest(const Statement& statement) const {
        const std::uint32_t test = statement.index + 1;
        const bool is_lifted = !marks_statements_ &&
                               code_.instructions[statement.index].kind == InstructionClass::Move &&
                               condition_after(statement) == test && code_.steps[test].falls_through &&
                               !code_.steps[test + 1].is_target && key(code_.steps[test + 1]) == key(statement);
        return is_lifted ? test + 1 : no_index;
    }

    /// The closest instruction of the statement's line in the same basic block, preferably ahead; or no_index.
    [[nodiscard]] std::uint32_t nearest_own_instruction(const Statement& statement) const {
        const auto is_own = [&](std::uint32_t index) {
            return key(code_.steps[index]) == key(statement) && !code_.instructions[index].opens_it_block;
        };
        const auto runs_into_next = [&](std::uint32_t index) {
            return code_.steps[index].falls_through && !code_.instructions[index].conditional &&
                   !code_.steps[index + 1].is_target;
        };
        for (std::uint32_t index = statement.index; index - statement.index < nearby && runs_into_next(index);
             ++index) {
            if (is_own(index + 1)) {
                return index + 1;
            }
        }
        for (std::uint32_t index = statement.index;
             index != 0 && statement.index - index < nearby && runs_into_next(index - 1); --index) {
            if (is_own(index - 1)) {
                return code_.instructions[index - 1].predicated ? index - 1 : no_index;
            }
        }
        return no_index;
    }

    /// Whether a predicated instruction's line also set the flags, as in `a = b ? c : d`.
    [[nodiscard]] bool decides_itself(std::uint32_t predicated) const {
        for (std::uint32_t index = predicated; index != 0 && predicated - index < nearby; --index) {
            if (code_.instructions[index - 1].sets_flags) {
                return key(code_.steps[index - 1]) == key(code_.steps[predicated]);
            }
        }
        return false;
    }

    /// Where paths join, a row may belong before the label, to the path that falls through: a `break` whose jump became
    /// needless, say. It then closely follows that path's last statement, and is indented no less.
    [[nodiscard]] bool ends_previous_block(const Statement& statement) const {
        constexpr std::uint32_t most_lines_apart = 3;
        const std::uint32_t index = statement.index;
        if (index == 0 || statements_.empty() || !code_.steps[index].is_target) {
            return false;
        }
        std::uint32_t before = index - 1;
        while (before != 0 && code_.instructions[before].kind == InstructionClass::Nop &&
               !code_.steps[before].is_target) {
            --before;
        }
        if (!code_.steps[before].falls_through || code_.instructions[before].conditional) {
            return false;
        }
        const Statement& previous = statements_.back();
        return (previous.index != index || last_before_label_ + 1 == statements_.size()) &&
               previous.file == statement.file && statement.line > previous.line &&
               statement.line - previous.line <= most_lines_apart && previous.column != 0 &&
               statement.column >= previous.column;
    }

    /// The scheduler may lift a row above the test that guards it, which is then that of a line shortly before.
    /// Gives that test, or no_index.
    [[nodiscard]] std::uint32_t condition_after(const Statement& statement) const {
        constexpr std::uint32_t most_lines_apart = 12;
        for (std::uint32_t index = statement.index; index - statement.index < nearby; ++index) {
            const FunctionCode::Step& step = code_.steps[index];
            if (code_.instructions[index].conditional) {
                const bool is_shortly_before = step.file == statement.file && step.line < statement.line &&
                                               statement.line - step.line < most_lines_apart;
                return is_shortly_before ? index : no_index;
            }
            if (!step.falls_through) {
                break;
            }
        }
        return no_index;
    }

    /// How many instructions a scheduler is taken to move things by.
    static constexpr std::uint32_t nearby = 32;

    const FunctionCode& code_;
    BinarySources& sources_;
    bool marks_statements_;
    std::unordered_map<std::uint64_t, OwnCode> own_code_;
    std::vector<Statement> statements_;
    std::size_t last_before_label_ = no_index;
};

} // namespace

std::vector<Statement> find_statements(const FunctionCode& code, std::span<const CodeSpan* const> spans,
                                       const CompiledFunction* compiled, const DebugInfo& info,
                                       BinarySources& sources) {
    StatementFinder finder(code, sources, compiled == nullptr || info.units[compiled->unit].marks_statements);
    for (const CodeSpan* span : spans) {
        std::span<const LineRow> rows(std::ranges::lower_bound(info.rows, span->begin, {}, &LineRow::address),
                                      std::ranges::lower_bound(info.rows, span->end, {}, &LineRow::address));
        if (compiled != nullptr && span->begin == compiled->body().entry) {
            rows = without_leftovers(rows, info.functions[compiled->body().function]);
        }
        finder.add_rows(rows);
    }
    return finder.finish();
}

} // namespace emucov
