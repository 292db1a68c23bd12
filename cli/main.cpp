#include "cli/commands.hpp"
#include "cli/linux_options.hpp"
#include "support/error.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

struct Command {
    const char* name;
    Action (*set_up)(CLI::App&);
};

constexpr Command commands[] = {
    {"run", set_up_run},       {"report", set_up_report},     {"annotate", set_up_annotate},
    {"static", set_up_static}, {"locstats", set_up_locstats}, {"diff", set_up_diff},
};

int dispatch(int argc, char** argv) {
    CLI::App app("Exact coverage and instruction counts for unmodified ARM, AArch64 and x86-64 ELF files.", "emucov");
    app.set_version_flag("--version", fmt::format("emucov {}", version()));
    app.require_subcommand(1);
    std::map<const CLI::App*, Action> actions;
    for (const Command& command : commands) {
        CLI::App* subcommand = app.add_subcommand(command.name);
        actions[subcommand] = command.set_up(*subcommand);
    }
    try {
        std::vector<std::string> arguments = respell_qemu_options(*app.get_subcommand("run"), {argv + 1, argv + argc});
        std::ranges::reverse(arguments);
        app.parse(std::move(arguments));
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        fail("{} (see --help)", error.what());
    }
    return actions.at(app.get_subcommands().front())();
}

} // namespace
} // namespace emucov

int main(int argc, char** argv) {
    try {
        return emucov::dispatch(argc, argv);
    } catch (const emucov::Error& error) {
        emucov::say(error.what());
        return static_cast<int>(error.status());
    } catch (const std::exception& error) {
        emucov::say(error.what());
        return static_cast<int>(emucov::Status::Failed);
    }
}
