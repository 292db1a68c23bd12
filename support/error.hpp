#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace emucov {

/// emucov's own exit statuses, which follow `timeout` and `env`.
enum class Status {
    ThresholdMissed = 1,
    LimitReached = 124,
    Failed = 125,
    NotLoadable = 126,
    NotFound = 127,
};

/// The one exception type. `main` prints it as "emucov: MESSAGE" and exits with its status.
class Error : public std::runtime_error {
public:
    Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
    [[nodiscard]] Status status() const { return status_; }

private:
    Status status_;
};

template <typename... Args>
[[noreturn]] void fail(Status status, fmt::format_string<Args...> format, Args&&... args) {
    throw Error(status, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
    throw Error(Status::Failed, fmt::format(format, std::forward<Args>(args)...));
}

} // namespace emucov
