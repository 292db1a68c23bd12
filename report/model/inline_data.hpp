#pragma once

#include "loader/elf_file.hpp"
#include "targets/decoder.hpp"

#include <functional>
#include <string_view>
#include <vector>

namespace emucov {

/// The symbol of the function that a call to an address ends up in; empty if it is unknown.
using NameCallee = std::function<std::string_view(std::uint64_t address)>;

/// The parts of a function that are instructions, where no mapping symbols say so: all but its literal pools and jump
/// tables.
std::vector<CodeRange> without_inline_data(const CodeRange& function, Decoder& decoder, const ReadBytes& bytes_at,
                                           const NameCallee& callee_at);

} // namespace emucov
