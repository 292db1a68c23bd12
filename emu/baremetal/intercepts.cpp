#include "emu/baremetal/intercepts.hpp"

#include "loader/result_sizes.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <unistd.h>

#include <utility>

namespace emucov {
namespace {

/// A Cortex-M's LR after reset, without the Thumb bit.
constexpr std::uint64_t no_caller = 0xfffffffe;
constexpr std::size_t longest_stub = 10;

std::uint64_t size_to_hold(std::int64_t value) {
    return std::in_range<std::int32_t>(value) || std::in_range<std::uint32_t>(value) ? sizeof(std::int32_t)
                                                                                     : sizeof value;
}

std::uint64_t without_thumb_bit(std::uint64_t address) {
    return address & ~std::uint64_t{1};
}

} // namespace

Intercepts::Intercepts(Machine& machine, const BareMetalAbi& abi, const ElfFile& image, Console& console,
                       const Board& board, const std::vector<std::string>& stop_at)
    : machine_(machine), abi_(abi), image_(image), console_(console), main_(watch_function("main")),
      exit_(watch_function("_exit")), write_(watch_function("_write")) {
    const std::string advice = "; if it was inlined everywhere, or is C++, see `nm` for the names that there are";
    for (const std::string& name : stop_at) {
        const std::vector<std::uint64_t> addresses = watch_all(name);
        if (addresses.empty()) {
            fail("--stop-at: {} has no code named '{}'{}", image.path().string(), printable(name), advice);
        }
        stops_.insert(addresses.begin(), addresses.end());
    }
    const auto sizes = board.skips.empty() ? std::map<std::uint64_t, std::uint64_t>() : read_result_sizes(image);
    for (const Board::Skip& skip : board.skips) {
        const std::vector<std::uint64_t> addresses = watch_all(skip.function);
        if (addresses.empty()) {
            fail("{}: 'function': the image has no code named '{}'{}", skip.origin, printable(skip.function), advice);
        }
        for (const std::uint64_t address : addresses) {
            skips_[address] = {skip.result, sizes.contains(address) ? sizes.at(address) : size_to_hold(skip.result)};
        }
    }
}

/// Static functions may share a name, and GCC names its specialised copies like "name.constprop.0".
std::vector<std::uint64_t> Intercepts::watch_all(const std::string& name) {
    std::vector<std::uint64_t> addresses;
    for (const Symbol& symbol : image_.symbols()) {
        const bool is_copy = symbol.name.starts_with(name + ".constprop.") ||
                             symbol.name.starts_with(name + ".isra.") || symbol.name.starts_with(name + ".lto_priv.");
        if ((symbol.name == name || is_copy) && symbol.kind != Symbol::Kind::Object) {
            addresses.push_back(symbol.address);
            machine_.breakpoints().add(symbol.address);
        }
    }
    return addresses;
}

std::optional<std::uint64_t> Intercepts::watch_function(std::string_view name) {
    const Symbol* symbol = image_.find_symbol(name);
    if (symbol == nullptr || symbol->kind == Symbol::Kind::Object) {
        return std::nullopt;
    }
    machine_.breakpoints().add(symbol->address);
    return symbol->address;
}

std::uint64_t Intercepts::argument(std::size_t index) const {
    return machine_.registers().read(abi_.arguments[index]);
}

void Intercepts::reset() {
    main_caller_.reset();
    status_.reset();
    exited_ = false;
}

Intercepts::Event Intercepts::arrive() {
    const std::uint64_t pc = machine_.pc();
    if (pc == main_ && !main_caller_) {
        enter_main();
    }
    const bool from_main = main_caller_ && pc == main_caller_->address && machine_.sp() == main_caller_->stack_pointer;
    // Either address may be that of the final spin, and so be reached again and again.
    const bool exiting = pc == exit_ ? !std::exchange(exited_, true) : from_main && !status_;
    if (exiting) {
        status_ = argument(0);
    }
    if (stops_.contains(pc)) {
        return Event::StopAt;
    }
    if (const auto skip = skips_.find(pc); skip != skips_.end()) {
        return_from_function(skip->second);
    } else if (pc == write_ && is_stub_write()) {
        write_for_stub();
    }
    if (!exiting) {
        return Event::None;
    }
    // ST's start-up code follows `bl main` with `bx lr`, which goes wherever main last called from.
    const Instruction next = machine_.code().decode(pc);
    return from_main && next.flow == Flow::Return && next.reads.count == 0 ? Event::Finished : Event::Exiting;
}

void Intercepts::enter_main() {
    main_caller_ = {without_thumb_bit(machine_.registers().read(abi_.link_register)), machine_.sp()};
    // Where main is known not to return, another function may follow the call.
    if (image_.is_function_entry(main_caller_->address)) {
        main_caller_->address = no_caller;
    }
    if (main_caller_->address != no_caller) {
        machine_.breakpoints().add(main_caller_->address);
    }
}

bool Intercepts::returns_to_nowhere(std::uint64_t address) {
    if (without_thumb_bit(address) != no_caller || !main_caller_) {
        return false;
    }
    if (!status_ && main_caller_->address == no_caller && machine_.sp() == main_caller_->stack_pointer) {
        status_ = argument(0);
    }
    return status_.has_value();
}

/// libnosys's `_write` sets errno to ENOSYS, which is 88 in newlib, and returns; it calls and tests nothing.
bool Intercepts::is_stub_write() {
    std::uint64_t address = *write_;
    bool names_enosys = false;
    for (std::size_t count = 0; count < longest_stub && !write_is_stub_; ++count) {
        InstructionText text;
        const Instruction instruction = machine_.code().decode(address, &text);
        names_enosys = names_enosys || text.operands.ends_with("#0x58");
        if (instruction.flow != Flow::Next) {
            write_is_stub_ = names_enosys && instruction.flow == Flow::Return && !instruction.conditional;
            break;
        }
        address = instruction.end();
    }
    if (!write_is_stub_) {
        machine_.breakpoints().remove(*write_);
    }
    return write_is_stub_;
}

void Intercepts::write_for_stub() {
    const auto descriptor = static_cast<int>(argument(0));
    const auto size = static_cast<std::uint32_t>(argument(2));
    const auto* text = reinterpret_cast<const char*>(machine_.memory().readable(argument(1), size));
    if (text != nullptr && (descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO)) {
        console_.write({text, size}, descriptor == STDOUT_FILENO ? Console::Stream::Output : Console::Stream::Error);
        return_from_function({size, sizeof(int)});
    }
}

/// It writes no register but the result's: GCC keeps values in all those that it knows a callee to leave alone.
void Intercepts::return_from_function(Result result) {
    Registers& registers = machine_.registers();
    if (result.size != 0) {
        registers.write(abi_.arguments[0], result.value);
    }
    if (result.size > machine_.target().word_size) {
        registers.write(abi_.arguments[1], result.value >> 32);
    }
    machine_.branch_to(registers.read(abi_.link_register));
    machine_.transfers().returned_from_function();
}

} // namespace emucov
