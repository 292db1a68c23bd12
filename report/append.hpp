#pragma once

#include <fmt/format.h>

#include <iterator>
#include <string>
#include <utility>

namespace emucov {

/// Formats onto the end of a string.
template <typename... Args>
void append(std::string& text, fmt::format_string<Args...> format, Args&&... args) {
    fmt::memory_buffer buffer;
    fmt::format_to(std::back_inserter(buffer), format, std::forward<Args>(args)...);
    text.append(buffer.data(), buffer.size());
}

} // namespace emucov
