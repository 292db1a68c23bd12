#pragma once

#include <map>
#include <string_view>

namespace emucov {

/// The text of the files that are built into the executable, by names such as "boards/nrf52.lua".
const std::map<std::string_view, std::string_view>& embedded_board_files();

} // namespace emucov
