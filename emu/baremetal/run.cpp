#include "emu/baremetal/run.hpp"

#include "emu/baremetal/cortex_m.hpp"
#include "emu/baremetal/idle.hpp"
#include "emu/baremetal/intercepts.hpp"
#include "emu/baremetal/interruption.hpp"
#include "emu/baremetal/semihosting.hpp"
#include "emu/baremetal/vector_table.hpp"
#include "emu/board/bus.hpp"
#include "emu/board/polling.hpp"
#include "emu/board/rtt.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

namespace emucov {
namespace {

/// The longest that the guest runs before signals, limits and its output are looked at.
constexpr std::uint64_t longest_run = 1 << 18;
/// How long a guest has to finish the line on which `--pass-on` or `--fail-on` matched.
constexpr std::uint64_t instructions_to_finish_line = 1 << 20;
constexpr unsigned most_resets = 1000;
constexpr int failure_status = 1;

const BareMetalAbi& abi_of(const Target& target) {
    if (target.bare_metal_abi == nullptr) {
        fail(Status::NotLoadable, "bare-metal images for {} cannot be run, only Linux programs", target.name);
    }
    return *target.bare_metal_abi;
}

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

/// As newlib's start-up code splits it: at spaces, except within quotes.
std::string command_line(const RunOptions& options) {
    const auto quoted = [](const std::string& word) {
        if (!word.empty() && word.find(' ') == std::string::npos && !word.starts_with('"') && !word.starts_with('\'')) {
            return word;
        }
        const char quote = word.find('"') == std::string::npos ? '"' : '\'';
        if (word.find(quote) != std::string::npos) {
            fail("semihosting cannot pass the argument {}, which has both kinds of quotes", printable(word));
        }
        return quote + word + quote;
    };
    // Without its folder: the guest's buffer is small, and counts should not depend on where the image is.
    std::string line = quoted(options.program.filename());
    for (const std::string& argument : options.arguments) {
        line += ' ' + quoted(argument);
    }
    return line;
}

/// A process's status has 8 bits, and a failure must not become 0.
Outcome exit_with(std::uint32_t status) {
    const int low_bits = static_cast<int>(status % 256);
    return {.status = low_bits == 0 && status != 0 ? failure_status : low_bits};
}

/// One image on one machine, from reset to its end.
class Firmware {
public:
    Firmware(Session& session, std::shared_ptr<const ElfFile> image, const FirmwareOptions& options);

    Outcome run();

private:
    [[nodiscard]] SemihostingSetup semihosting_setup() const;
    [[nodiscard]] std::optional<Outcome> step();
    [[nodiscard]] std::optional<Outcome> reason_to_end();
    [[nodiscard]] std::optional<Outcome> handle(const Stop& stop);
    [[nodiscard]] std::optional<Outcome> arrive();
    [[nodiscard]] std::optional<Outcome> trap(const Stop& stop);
    [[nodiscard]] std::optional<Outcome> call_host(const Stop& stop);
    [[nodiscard]] std::optional<Outcome> restart();
    [[nodiscard]] std::optional<Outcome> end_if(const std::optional<Stall>& stall);
    [[nodiscard]] bool is_semihosting(const Stop& stop) const;
    [[nodiscard]] Outcome judge(Outcome outcome) const;

    Session& session_;
    std::shared_ptr<const ElfFile> image_;
    const FirmwareOptions& options_;
    Board board_;
    std::unique_ptr<Machine> machine_;
    const BareMetalAbi& abi_;
    MemoryLayout layout_;
    VirtualClock clock_;
    Console console_;
    Peripherals peripherals_;
    std::unique_ptr<SystemControl> system_; ///< Both null unless the core is a Cortex-M.
    std::unique_ptr<CortexM> core_;
    Bus bus_;
    Semihosting semihosting_;
    RttReader rtt_;
    Intercepts intercepts_;
    IdleWatch idle_;
    std::optional<std::uint64_t> verdict_deadline_;
    std::uint64_t next_flush_ = 0;
    unsigned resets_ = 0;
    std::optional<Stall> stall_;
};

Firmware::Firmware(Session& session, std::shared_ptr<const ElfFile> image, const FirmwareOptions& options)
    : session_(session), image_(std::move(image)), options_(options), board_(read_board(options)),
      machine_(session.make_machine(*image_, false)), abi_(abi_of(machine_->target())),
      layout_(map_image(*machine_, image_, board_,
                        machine_->cpu().microcontroller ? find_vector_table(*image_) : std::nullopt)),
      clock_(*machine_), console_(options.pass_on, options.fail_on, [this] { machine_->pause(); }),
      peripherals_(*machine_, console_, board_),
      system_(machine_->cpu().microcontroller ? std::make_unique<SystemControl>(*machine_, clock_, console_, board_,
                                                                                layout_.vector_table.value_or(0))
                                              : nullptr),
      core_(system_ ? std::make_unique<CortexM>(*machine_, clock_, *system_, *image_, layout_) : nullptr),
      bus_(*machine_, board_, peripherals_, system_.get()),
      semihosting_(machine_->memory(), console_, semihosting_setup()),
      rtt_(*image_, machine_->memory(), machine_->target().word_size),
      intercepts_(*machine_, abi_, *image_, console_, board_, options.stop_at),
      idle_({*machine_, abi_, clock_, console_, peripherals_, intercepts_, system_.get(), core_.get()},
            options.idle_limit) {
    for (const std::uint64_t writer : rtt_.writers()) {
        machine_->breakpoints().add(writer);
    }
    if (core_) {
        core_->reset();
        return;
    }
    if (!board_.interrupts.empty()) {
        fail("{}: [[interrupt]] needs a Cortex-M, and this is a {}", board_.interrupts.front().origin,
             machine_->cpu().name);
    }
    machine_->set_sp(layout_.ram.stack_base);
    machine_->branch_to(image_->entry());
}

SemihostingSetup Firmware::semihosting_setup() const {
    SemihostingSetup setup{.word_size = machine_->target().word_size,
                           .command_line = command_line(session_.options()),
                           .ram = layout_.ram,
                           .clock_hz = board_.clock_hz,
                           .folders = {"."},
                           .wait_for_input = [this] { return Interruption::wait_for_input(session_.deadline()); }};
    setup.folders.insert(setup.folders.end(), options_.allowed_folders.begin(), options_.allowed_folders.end());
    return setup;
}

Outcome Firmware::run() {
    const Interruption interruption;
    std::optional<Outcome> ending;
    while (!ending) {
        try {
            ending = step();
        } catch (const Error& error) {
            ending = Outcome::of(error.status(), error.what());
        }
    }
    console_.close();
    session_.save(*machine_, *image_);
    if (const std::string unknown = peripherals_.describe_unknown(*image_); !unknown.empty()) {
        say(unknown);
    }
    Outcome outcome = judge(*ending);
    if (stall_ && stall_->polls && outcome.status == static_cast<int>(Status::LimitReached)) {
        const std::string explanation = explain_polling(*machine_, abi_, peripherals_);
        outcome.message += explanation.empty() ? "" : "\n" + explanation;
    }
    return outcome;
}

std::optional<Outcome> Firmware::step() {
    if (auto outcome = reason_to_end()) {
        return outcome;
    }
    if (core_ && core_->reset_requested()) {
        return restart();
    }
    if (auto outcome = core_ ? core_->take_interrupt() : std::nullopt) {
        return outcome;
    }
    const std::uint64_t time = clock_.now();
    if (auto outcome = end_if(idle_.check()); outcome || clock_.now() != time) {
        return outcome;
    }
    const std::uint64_t budget =
        std::min({longest_run, idle_.budget(), rtt_.budget(), core_ ? core_->budget() : longest_run});
    const Stop stop = machine_->run(session_.budget(*machine_, budget));
    rtt_.drain(console_);
    return handle(stop);
}

std::optional<Outcome> Firmware::reason_to_end() {
    const std::uint64_t instructions = machine_->clock();
    if (instructions >= next_flush_) {
        console_.flush();
        next_flush_ = instructions + longest_run;
    }
    if (const int signal = Interruption::signal(); signal != 0) {
        const std::string place = fmt::format("interrupted at {}", machine_->diagnostics().describe(machine_->pc()));
        return Outcome{.status = 128 + signal, .signal = signal, .message = signal == SIGPIPE ? "" : place};
    }
    if (!verdict_deadline_ && (console_.passed() || console_.failed_on())) {
        verdict_deadline_ = instructions + instructions_to_finish_line;
    }
    if (console_.matched_line_ended() || instructions >= verdict_deadline_.value_or(VirtualClock::never) ||
        console_.write_error() != 0) {
        return Outcome{};
    }
    if (peripherals_.overflowed()) {
        fail("the image has touched more than {} peripheral registers; if that range is RAM, say so in a board "
             "file's [[memory]]\n{}",
             with_commas(Peripherals::most_registers), machine_->diagnostics().backtrace(machine_->pc()));
    }
    return session_.limit_reached(*machine_);
}

std::optional<Outcome> Firmware::handle(const Stop& stop) {
    switch (stop.reason) {
    case Stop::Reason::Paused:
    case Stop::Reason::Yield:
        return std::nullopt;
    case Stop::Reason::HostBreakpoint:
        return arrive();
    case Stop::Reason::WaitForInterrupt:
        return core_ && core_->reset_requested() ? std::nullopt : end_if(idle_.sleep());
    default:
        return is_semihosting(stop) ? call_host(stop) : trap(stop);
    }
}

std::optional<Outcome> Firmware::arrive() {
    switch (intercepts_.arrive()) {
    case Intercepts::Event::StopAt:
    case Intercepts::Event::Finished:
        return exit_with(intercepts_.status().value_or(0));
    case Intercepts::Event::Exiting:
        idle_.expect_waiting();
        break;
    case Intercepts::Event::None:
        break;
    }
    return core_ ? core_->check_division() : std::nullopt;
}

bool Firmware::is_semihosting(const Stop& stop) const {
    std::array<std::uint8_t, 4> code{};
    const GuestMemory& memory = machine_->memory();
    const bool can_be = stop.reason != Stop::Reason::MemoryFault && stop.reason != Stop::Reason::ExceptionReturn;
    return can_be && (memory.read(stop.instruction, code.data(), 4) || memory.read(stop.instruction, code.data(), 2)) &&
           abi_.is_semihosting_trap(machine_->cpu(), machine_->registers(), code);
}

std::optional<Outcome> Firmware::trap(const Stop& stop) {
    if (stop.reason == Stop::Reason::Unsupported) {
        return Outcome::of(Status::Failed, machine_->diagnostics().refuse(stop));
    }
    // Some vendors' `_exit` hands over to the debugger.
    if (stop.reason == Stop::Reason::Breakpoint && intercepts_.exited()) {
        return exit_with(intercepts_.status().value_or(failure_status));
    }
    const bool is_return = stop.reason == Stop::Reason::ExceptionReturn;
    if ((is_return || stop.access == may_execute) &&
        intercepts_.returns_to_nowhere(is_return ? stop.address : machine_->pc())) {
        return exit_with(*intercepts_.status());
    }
    if (core_) {
        const auto outcome = core_->handle(stop);
        return !outcome && core_->take_sleep_request() ? end_if(idle_.sleep()) : outcome;
    }
    if (stop.reason == Stop::Reason::SystemCall) {
        fail("cannot emulate the supervisor call at {}: only a Cortex-M takes exceptions. If this is a Linux program, "
             "say so with --world linux\n{}",
             machine_->diagnostics().describe(stop.instruction), machine_->diagnostics().backtrace(stop.instruction));
    }
    return crash(*machine_, {"fault", cause_of(*machine_, stop), stop.instruction}, "", stop.instruction);
}

std::optional<Outcome> Firmware::call_host(const Stop& stop) {
    Registers& registers = machine_->registers();
    const Semihosting::Result result =
        semihosting_.call(registers.read(abi_.arguments[0]), registers.read(abi_.arguments[1]), clock_.now());
    if (result.exit && result.exit->normal()) {
        // An old C library tells the host only that it exits; its `_exit` was given the status.
        return exit_with(result.exit->status.value_or(intercepts_.status().value_or(0)));
    }
    if (result.exit) {
        return Outcome{.status = failure_status,
                       .message = fmt::format("the image aborted (semihosting reason {:#x})\n{}", result.exit->reason,
                                              machine_->diagnostics().backtrace(stop.instruction))};
    }
    if (result.value) {
        registers.write(abi_.arguments[0], *result.value);
    }
    if (stop.reason != Stop::Reason::SystemCall) {
        machine_->skip_instruction();
    }
    idle_.note_progress();
    return std::nullopt;
}

std::optional<Outcome> Firmware::restart() {
    if (++resets_ > most_resets) {
        const std::string text = fmt::format("the image has reset itself {} times", with_commas(most_resets));
        if (core_->open_fault()) {
            return crash(*machine_, *core_->open_fault(), text, machine_->pc());
        }
        return Outcome::of(Status::LimitReached, text + "\n" + machine_->diagnostics().backtrace(machine_->pc()));
    }
    // RAM is kept, as on a chip.
    machine_->transfers().end_call_stacks();
    system_->reset();
    core_->reset();
    peripherals_.reset();
    semihosting_.close_files();
    intercepts_.reset();
    return std::nullopt;
}

std::optional<Outcome> Firmware::end_if(const std::optional<Stall>& stall) {
    if (!stall) {
        return std::nullopt;
    }
    stall_ = stall;
    const std::uint64_t pc = machine_->pc();
    const unsigned exception = core_ ? core_->exception() : 0;
    if (core_ && core_->open_fault()) {
        const std::string consequence = fmt::format("the {} handler {}", exceptions::name(exception), stall->activity);
        return crash(*machine_, *core_->open_fault(), consequence, pc);
    }
    if (intercepts_.status() && (*intercepts_.status() != 0 || (!stall->polls && exception == 0))) {
        return exit_with(*intercepts_.status());
    }
    if (console_.passed()) {
        return Outcome{};
    }
    const std::string handler = exception == 0 ? "" : fmt::format(" in the handler of {}", exceptions::name(exception));
    return Outcome::of(Status::LimitReached, fmt::format("the image {}{} at {}, and {}\n{}", stall->activity, handler,
                                                         machine_->diagnostics().describe(pc), stall->reason,
                                                         machine_->diagnostics().backtrace(pc)));
}

/// Only ever turns a success into a failure, and a stall into the failure that the console has named.
Outcome Firmware::judge(Outcome outcome) const {
    const bool stalled = stall_ && outcome.status == static_cast<int>(Status::LimitReached);
    if (console_.failed_on() && (outcome.status == 0 || stalled)) {
        return {.status = failure_status,
                .message = fmt::format("the console showed '{}'", printable(*console_.failed_on()))};
    }
    if (outcome.status == 0 && console_.write_error() != 0) {
        return Outcome::of(Status::Failed,
                           fmt::format("cannot write the image's output: {}", std::strerror(console_.write_error())));
    }
    if (outcome.status == 0 && !options_.pass_on.empty() && !console_.passed()) {
        return {.status = failure_status,
                .message = fmt::format("the image ended without showing '{}'", printable(options_.pass_on.front()))};
    }
    return outcome;
}

} // namespace

Outcome run_firmware(Session& session, std::shared_ptr<const ElfFile> image, const FirmwareOptions& options) {
    return Firmware(session, std::move(image), options).run();
}

} // namespace emucov
