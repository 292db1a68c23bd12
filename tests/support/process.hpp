#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>
#include <vector>

namespace emucov::test {

using Arguments = std::vector<std::string>;

Arguments operator+(Arguments left, const Arguments& right);

struct Finished {
    int status = -1; ///< -1 if a signal ended it.
    int signal = 0;
    std::string out;
    std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Finished& finished);

struct Launch {
    std::string input;
    Arguments environment;           ///< NAME=VALUE, added to the test's own.
    std::filesystem::path directory; ///< scratch() if empty.
};

/// Runs a program found on PATH, with no shell. Throws if it cannot be started, so a missing tool fails the test.
Finished run_command(const Arguments& command, const Launch& launch = {});

/// Its standard output. Throws, with all that it printed, unless its status is 0.
std::string output_of(const Arguments& command, const Launch& launch = {});

/// Runs the emucov under test.
Finished emucov(const Arguments& arguments, const Launch& launch = {});

std::filesystem::path emucov_path();

/// A file of the repository.
std::filesystem::path source_path(const std::filesystem::path& relative);

/// A folder of the current test's own, empty at its start and kept afterwards under build/tests/scratch.
std::filesystem::path scratch();

/// Writes a file under scratch(), with the folders on its way, and returns its full path.
std::filesystem::path write_scratch(const std::filesystem::path& relative, const std::string& content);

/// A folder that all tests share, for what is slow to make.
std::filesystem::path cache_directory();

} // namespace emucov::test
