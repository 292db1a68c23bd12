#include "cli/commands.hpp"
#include "cli/reading_options.hpp"

#include <memory>

namespace emucov {

Action set_up_static(CLI::App& command) {
    struct Options {
        std::filesystem::path program;
        SummaryChoice summary;
        OutputOptions outputs;
    };
    const auto options = std::make_shared<Options>();
    command.description("Report on the instructions of a program, library or object file without running it");
    command.footer("Examples:\n"
                   "  emucov static firmware.elf --mix\n"
                   "  emucov static libcodec.so --callgrind codec.callgrind");
    command.add_option("PROGRAM", options->program, "An executable, shared library, object file or archive")
        ->required()
        ->type_name("");
    add_summary_options(command, options->summary);
    add_output_options(command, options->outputs);

    return [options] {
        check_outputs_writable(options->outputs);
        present(load_static_model(options->program, options->outputs.model), options->outputs, options->summary);
        return 0;
    };
}

} // namespace emucov
