#pragma once

#include <string>
#include <string_view>

namespace emucov {

/// A C++ or Rust symbol as its source writes it. Any other name is returned as it is.
std::string demangle(std::string_view symbol);

/// The same without parameters and return type, whose spelling differs between architectures.
std::string demangle_name_only(std::string_view symbol);

/// Without GCC's suffix for a clone or a part, as in "parse.constprop.0".
std::string_view original_symbol(std::string_view symbol);

} // namespace emucov
