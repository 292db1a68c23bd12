#include "cli/recording_options.hpp"

#include <fmt/format.h>

namespace emucov {
namespace {

constexpr const char* heading = "Profiling";

CacheOptions& caches_of(RecordingOptions& options) {
    return options.caches ? *options.caches : options.caches.emplace(CacheOptions{});
}

void add_cache(CLI::App& command, RecordingOptions& options, const std::string& name, std::string_view description,
               CacheGeometry CacheOptions::* cache) {
    const auto choose = [&options, name, cache](const std::string& text) {
        const std::vector<std::string> parts = CLI::detail::split(text, ',');
        CacheGeometry& geometry = caches_of(options).*cache;
        if (parts.size() != 3 || !CLI::detail::lexical_cast(parts[0], geometry.size) ||
            !CLI::detail::lexical_cast(parts[1], geometry.ways) ||
            !CLI::detail::lexical_cast(parts[2], geometry.line)) {
            throw CLI::ValidationError(name, "takes three numbers, such as 32768,8,64");
        }
    };
    const CacheGeometry usual = CacheOptions{}.*cache;
    command
        .add_option_function<std::string>(
            name, choose, fmt::format("{} (default: {},{},{})", description, usual.size, usual.ways, usual.line))
        ->type_name("SIZE,WAYS,LINE")
        ->group(heading);
}

} // namespace

void add_recording_options(CLI::App& command, RecordingOptions& options) {
    command
        .add_flag_callback(
            "--cache-sim", [&options] { caches_of(options); }, "Simulate caches; sizing one of them does so too")
        ->group(heading);
    add_cache(command, options, "--I1", "The instruction cache", &CacheOptions::instructions);
    add_cache(command, options, "--D1", "The data cache", &CacheOptions::data);
    add_cache(command, options, "--LL", "The last-level cache", &CacheOptions::last_level);
    command
        .add_option("--toggle-collect", options.toggle_collect,
                    "Count only while this function runs; a second one, inside the first, is left out again")
        ->type_name("GLOB")
        ->group(heading);
    command
        .add_option("--tests", options.tests,
                    "Split the counts by these test functions; 'auto' finds the tests of GoogleTest, Unity, CppUTest, "
                    "Catch2, doctest, Rust and Go")
        ->type_name("GLOB")
        ->group(heading);
    command.add_option("--test-name", options.test_name, "Count the whole run as a test of this name")
        ->type_name("NAME")
        ->check([](const std::string& name) { return name.empty() ? "a test needs a name" : ""; })
        ->group(heading);
    command
        .add_flag_callback(
            "--no-stack-check", [&options] { options.check_stack = false; },
            "On bare metal, let a stack run into variables or the heap")
        ->group(heading);
    CLI::Option* trace =
        command
            .add_option("--trace", options.trace,
                        "Write each call, return and conditional jump; to a .json name, as a timeline for Perfetto")
            ->type_name("FILE")
            ->group(heading);
    command.add_option("--trace-function", options.trace_functions, "Trace only these functions")
        ->type_name("GLOB")
        ->needs(trace)
        ->group(heading);
    command
        .add_option_function<std::string>(
            "--recorder",
            [&options](const std::string& name) {
                options.recorder = name == "blocks" ? RecorderKind::Blocks : RecorderKind::Instructions;
            },
            "Count by blocks (the default) or by instructions, which is slower and gives the same")
        ->type_name("UNIT")
        ->check(CLI::IsMember({"blocks", "instructions"}).description(""))
        ->group(heading);
}

} // namespace emucov
