#include "cli/firmware_options.hpp"

namespace emucov {

void add_firmware_options(CLI::App&, FirmwareOptions&) {}

} // namespace emucov
