#include "emu/baremetal/intercepts.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <unistd.h>

#include <ranges>
#include <utility>

namespace emucov {
namespace {

/// A Cortex-M's LR after reset, without the Thumb bit.
constexpr std::uint64_t no_caller = 0xfffffffe;
constexpr std::size_t longest_stub = 10;

std::uint64_t without_thumb_bit(std::uint64_t address) {
    return address & ~std::uint64_t{1};
}

} // namespace

Intercepts::Intercepts(Machine& machine, const BareMetalAbi& abi, const Images& images, Console& console, Stubs& stubs,
                       const std::vector<std::string>& stop_at)
    : machine_(machine), abi_(abi), console_(console), stubs_(stubs) {
    for (const ElfFile* image : images | std::views::reverse) {
        follow_image(*image);
        if (main_) {
            images_by_main_[*main_] = image;
        }
    }
    for (const std::string& name : stop_at) {
        bool found = false;
        for (const ElfFile* image : images) {
            for (const std::uint64_t address : find_code(*image, name)) {
                stops_.insert(address);
                machine_.breakpoints().add(address);
                found = true;
            }
        }
        if (!found) {
            fail(
                "--stop-at: {} has no code named '{}'; if it was inlined everywhere, or is C++, see `nm` for the names "
                "that there are",
                image_->path().string(), printable(name));
        }
    }
}

/// From now on `main`, `_exit` and `_write` are this image's, as when a bootloader has started its application.
void Intercepts::follow_image(const ElfFile& image) {
    image_ = &image;
    main_ = watch_function("main");
    exit_ = watch_function("_exit");
    write_ = watch_function("_write");
    write_is_stub_ = false;
    reset();
}

std::optional<std::uint64_t> Intercepts::watch_function(std::string_view name) {
    const Symbol* symbol = image_->find_symbol(name);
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
    if (const auto other = images_by_main_.find(pc); other != images_by_main_.end() && other->second != image_) {
        follow_image(*other->second);
    }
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
    if (!stubs_.call() && pc == write_ && is_stub_write()) {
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
    if (image_->is_function_entry(main_caller_->address)) {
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
        stubs_.return_from_function(size, sizeof(int));
    }
}

} // namespace emucov
