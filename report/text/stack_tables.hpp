#pragma once

#include "report/model.hpp"
#include "report/text/document.hpp"

#include <cstddef>

namespace emucov {

/// A row for each stack, with the end of its deepest call chain. A `top` of 0 shows all rows.
void add_stack_table(Document& document, const Model& model, std::size_t top);

/// The whole of each deepest call chain, with the size of each frame.
void add_stack_chains(Document& document, const Model& model, std::size_t top);

} // namespace emucov
