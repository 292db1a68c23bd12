#include "cli/firmware_options.hpp"

namespace emucov {

void add_firmware_options(CLI::App& command, FirmwareOptions& options) {
    const auto add = [&command](const std::string& name, auto& value, const std::string& type,
                                const std::string& description) {
        return command.add_option(name, value, description)->type_name(type)->group("Bare-metal images");
    };
    const auto not_empty = [](const std::string& text) { return text.empty() ? "the text is empty" : ""; };

    add("--board", options.board, "FILE", "A TOML file with memory, register values, interrupts and functions to skip");
    add("--uart", options.uart, "ADDRESS", "Print the bytes that are written to this UART data register");
    add("--pass-on", options.pass_on, "TEXT", "End with status 0 when the console shows TEXT; fail if it never does")
        ->check(not_empty);
    add("--fail-on", options.fail_on, "TEXT", "End with status 1 when the console shows TEXT")->check(not_empty);
    add("--stop-at", options.stop_at, "SYMBOL", "End with status 0 on reaching a function or label");
    add("--allow-files", options.allowed_folders, "DIR", "Let semihosting reach DIR as well as the working directory");
    add("--idle-limit", options.idle_limit, "N",
        fmt::format("Give up after waiting silently through N timer events (default: {}; 0 never does)",
                    options.idle_limit));
}

} // namespace emucov
