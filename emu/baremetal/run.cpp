#include "emu/baremetal/run.hpp"

#include "emu/baremetal/firmware.hpp"
#include "emu/baremetal/termination_signals.hpp"
#include "emu/board/polling.hpp"
#include "support/messages.hpp"

#include <cstring>
#include <fstream>

namespace emucov {
namespace {

Board read_board(const FirmwareOptions& options) {
    Board board;
    if (options.board) {
        std::ifstream file(*options.board, std::ios::binary);
        std::string text(largest_board_file + 1, '\0');
        file.read(text.data(), static_cast<std::streamsize>(text.size()));
        if (!file.eof() && !file) {
            fail("cannot read {}: {}", options.board->string(), std::strerror(errno));
        }
        text.resize(file.gcount());
        board = parse_board(text, options.board->string());
    }
    if (options.uart) {
        board.uart = options.uart;
    }
    return board;
}

} // namespace

Outcome run_firmware(Session& session, std::shared_ptr<const ElfFile> image, const FirmwareOptions& options) {
    Firmware firmware(session, image, options, read_board(options));
    const TerminationSignals signals;
    std::optional<Outcome> ending;
    while (!ending) {
        ending = firmware.step();
    }
    firmware.console().close();
    session.save(firmware.machine(), *image);
    if (const std::string unknown = firmware.peripherals().describe_unknown(*image); !unknown.empty()) {
        say(unknown);
    }
    Outcome outcome = firmware.judge(*ending);
    if (firmware.stall() && firmware.stall()->polls && outcome.status == static_cast<int>(Status::LimitReached)) {
        const std::string explanation = explain_polling(firmware.machine(), firmware.abi(), firmware.peripherals());
        outcome.message += explanation.empty() ? "" : "\n" + explanation;
    }
    firmware.debugging().finish(outcome, firmware.core().open_fault());
    return outcome;
}

} // namespace emucov
