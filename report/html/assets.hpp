#pragma once

#include <map>
#include <string_view>

namespace emucov {

/// The files in assets/, by name. The build generates the definition.
const std::map<std::string_view, std::string_view>& html_assets();

} // namespace emucov
