#pragma once

#include "report/model/function_code.hpp"

#include <cstdint>
#include <vector>

namespace emucov {

/// A statement row of the line table, at an instruction of a function.
struct Statement {
    std::uint32_t index = 0; ///< In the FunctionCode.
    std::uint32_t view = 0;  ///< How many rows at the same address come before it.
    std::uint32_t file = 0;  ///< In the SourceCatalog.
    std::uint32_t line = 0;
    bool owns_code = false;  ///< False if another row follows at the same address.
    std::uint64_t count = 0; ///< Times it ran.
};

/// Works out each statement's count from the instructions around it. They are in the line table's order.
void count_statements(const FunctionCode& code, std::vector<Statement>& statements);

} // namespace emucov
