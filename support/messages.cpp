#include "support/messages.hpp"

#include "support/files.hpp"
#include "support/text.hpp"

#include <unistd.h>

namespace emucov {
namespace {

int diagnostics_descriptor = STDERR_FILENO;

} // namespace

void say(std::string_view text) {
    std::string message = "emucov: ";
    for (const std::string_view line : split(text, '\n')) {
        message += printable(line);
        message += '\n';
    }
    write_diagnostics(message);
}

void write_diagnostics(std::string_view text) {
    // There is nowhere to report that this failed.
    static_cast<void>(write_all(diagnostics_descriptor, text));
}

void redirect_diagnostics(int descriptor) {
    diagnostics_descriptor = descriptor;
}

} // namespace emucov
