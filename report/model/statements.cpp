#include "report/model/statements.hpp"

namespace emucov {
namespace {

/// Times an instruction did its work. An `it` does none: it stands for the first instruction that it guards.
std::uint64_t effective_count(const FunctionCode& code, std::uint32_t index) {
    if (code.instructions[index].opens_it_block && index + 1 < code.size()) {
        ++index;
    }
    const Instruction& instruction = code.instructions[index];
    const FunctionCode::Step& step = code.steps[index];
    if (instruction.repeats) {
        return step.count - step.taken;
    }
    return instruction.predicated ? step.passes : step.count;
}

} // namespace

void count_statements(const FunctionCode& code, std::vector<Statement>& statements) {
    for (Statement& statement : statements) {
        statement.count = effective_count(code, statement.index);
    }
}

} // namespace emucov
