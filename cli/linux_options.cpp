#include "cli/linux_options.hpp"

namespace emucov {

void add_linux_options(CLI::App& command, LinuxOptions& options) {
    const std::string heading = "Linux programs";
    command
        .add_option("-L,--sysroot", options.sysroot,
                    "Where the program's ld.so and libraries are (default: $QEMU_LD_PREFIX, else Debian's /usr/TRIPLE)")
        ->type_name("DIR")
        ->group(heading);
    command.add_option("-E,--set-env", options.set_environment, "Set an environment variable for the program only")
        ->type_name("NAME=VALUE")
        ->group(heading);
    command.add_option("-U,--unset-env", options.unset_environment, "Hide an environment variable from the program")
        ->type_name("NAME")
        ->group(heading);
    command.add_option("--argv0", options.argv0, "The name that the program sees as its own")
        ->type_name("NAME")
        ->group(heading);
    command.add_flag("--strace", options.strace, "Print each system call to standard error")->group(heading);
}

std::vector<std::string> respell_qemu_options(const CLI::App& run_command, std::vector<std::string> arguments) {
    if (arguments.empty() || arguments.front() != run_command.get_name()) {
        return arguments;
    }
    for (std::size_t index = 1; index < arguments.size(); ++index) {
        std::string& argument = arguments[index];
        if (!argument.starts_with('-') || argument == "--") {
            break;
        }
        if (argument == "-cpu" || argument == "-strace") {
            argument.insert(0, "-");
        } else if (argument == "-0") {
            argument = "--argv0";
        }
        const CLI::Option* option = run_command.get_option_no_throw(argument);
        if (option != nullptr && option->get_items_expected_min() > 0) {
            ++index;
        }
    }
    return arguments;
}

} // namespace emucov
