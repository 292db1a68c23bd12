#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace emucov {

/// Writes "emucov: TEXT" and a newline to the standard error that emucov was started with.
/// Control characters other than newline are escaped.
void say(std::string_view text);

/// Writes to the same place with no prefix and no escaping.
void write_diagnostics(std::string_view text);

/// Sends later messages to another descriptor, for when a guest is about to own descriptor 2.
void redirect_diagnostics(int descriptor);

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
    say("warning: " + fmt::format(format, std::forward<Args>(args)...));
}

} // namespace emucov
