#include "tests/support/process.hpp"

#include "support/error.hpp"
#include "support/files.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace emucov::test {
namespace {

/// A file in memory that stands in for one of a child's standard streams.
class Stream {
public:
    explicit Stream(const std::string& content = "") : descriptor_(memfd_create("stream", MFD_CLOEXEC)) {
        if (!write_all(descriptor_, content) || lseek(descriptor_, 0, SEEK_SET) != 0) {
            fail("cannot make a stream: {}", std::strerror(errno));
        }
    }
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream() { close(descriptor_); }

    [[nodiscard]] int descriptor() const { return descriptor_; }
    [[nodiscard]] int for_appending() const {
        fcntl(descriptor_, F_SETFL, O_APPEND);
        return descriptor_;
    }
    [[nodiscard]] std::string content() const { return read_file(fmt::format("/proc/self/fd/{}", descriptor_)); }

private:
    int descriptor_;
};

std::vector<char*> pointers_to(Arguments& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (std::string& text : strings) {
        pointers.push_back(text.data());
    }
    pointers.push_back(nullptr);
    return pointers;
}

Arguments environment_with(const Arguments& additions) {
    Arguments environment = additions;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
        if (std::ranges::none_of(additions, [&](const std::string& added) { return added.starts_with(name); })) {
            environment.emplace_back(*entry);
        }
    }
    return environment;
}

#ifdef EMUCOV_SANITIZED
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

/// Makes a sanitizer's report fail the test. Status and standard error cannot be relied on for that: a test may expect
/// a failure, and the report may come from a child of the guest, or after the guest has closed its streams.
class SanitizerReports {
public:
    SanitizerReports() : folder_(scratch().concat(".sanitizer")) {
        std::filesystem::remove_all(folder_);
        std::filesystem::create_directories(folder_);
    }
    SanitizerReports(const SanitizerReports&) = delete;
    SanitizerReports& operator=(const SanitizerReports&) = delete;
    ~SanitizerReports() {
        for (const std::filesystem::path& report : std::filesystem::directory_iterator(folder_)) {
            ADD_FAILURE() << read_file(report);
        }
    }

    /// Leaks are not looked for: neither Unicorn nor a process that is about to exec frees everything.
    [[nodiscard]] Arguments environment() const {
        const std::string common = fmt::format("log_path='{}/report':handle_abort=1", folder_.string());
        return {"ASAN_OPTIONS=detect_leaks=0:" + common, "UBSAN_OPTIONS=print_stacktrace=1:" + common};
    }

private:
    std::filesystem::path folder_;
};

} // namespace

Arguments operator+(Arguments left, const Arguments& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
    return stream << "status " << finished.status << ", signal " << finished.signal << "\nstdout:\n"
                  << finished.out << "\nstderr:\n"
                  << finished.err;
}

Finished run_command(const Arguments& command, const Launch& launch) {
    // Guests that crash on purpose should leave no core files.
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);

    const Stream in(launch.input);
    const Stream out;
    const Stream err;
    const std::filesystem::path directory = launch.directory.empty() ? scratch() : launch.directory;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out.for_appending(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err.for_appending(), STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());

    Arguments words = command;
    const auto reports = sanitized ? std::make_unique<SanitizerReports>() : nullptr;
    Arguments environment = environment_with(launch.environment + (reports ? reports->environment() : Arguments{}));
    pid_t child = 0;
    const int error = posix_spawnp(&child, words.front().c_str(), &actions, nullptr, pointers_to(words).data(),
                                   pointers_to(environment).data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        fail("cannot start {}: {}", command.front(), std::strerror(error));
    }
    int status = 0;
    waitpid(child, &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, WIFSIGNALED(status) ? WTERMSIG(status) : 0, out.content(),
            err.content()};
}

std::string output_of(const Arguments& command, const Launch& launch) {
    const Finished finished = run_command(command, launch);
    if (finished.status != 0) {
        fail("{} failed: {}", testing::PrintToString(command), testing::PrintToString(finished));
    }
    return finished.out;
}

Finished emucov(const Arguments& arguments, const Launch& launch) {
    return run_command(Arguments{emucov_path()} + arguments, launch);
}

std::filesystem::path emucov_path() {
    return EMUCOV_BUILD_DIR "/emucov";
}

std::filesystem::path source_path(const std::filesystem::path& relative) {
    return EMUCOV_SOURCE_DIR / relative;
}

std::filesystem::path scratch() {
    static std::filesystem::path current;
    const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
    std::string name = fmt::format("{}.{}", test->test_suite_name(), test->name());
    std::ranges::replace(name, '/', '.');
    const auto folder = std::filesystem::path(EMUCOV_BUILD_DIR "/tests/scratch") / program_invocation_short_name / name;
    if (folder != current) {
        std::filesystem::remove_all(folder);
        std::filesystem::create_directories(folder);
        current = folder;
    }
    return folder;
}

std::filesystem::path write_scratch(const std::filesystem::path& relative, const std::string& content) {
    std::filesystem::path path = scratch() / relative;
    std::filesystem::create_directories(path.parent_path());
    write_file(path, content);
    return path;
}

std::filesystem::path cache_directory() {
    return EMUCOV_BUILD_DIR "/tests/cache";
}

} // namespace emucov::test
