#include "emu/board/stubs.hpp"

#include "loader/function_pattern.hpp"
#include "loader/result_sizes.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <utility>

namespace emucov {
namespace {

constexpr std::size_t argument_count = 8;

std::uint64_t size_to_hold(std::int64_t value) {
    return std::in_range<std::int32_t>(value) || std::in_range<std::uint32_t>(value) ? sizeof(std::int32_t)
                                                                                     : sizeof value;
}

} // namespace

std::vector<std::uint64_t> find_code(const ElfFile& image, const std::string& name) {
    std::vector<std::uint64_t> addresses;
    for (const Symbol& symbol : image.symbols()) {
        const std::string_view suffix = symbol.name.substr(std::min(name.size(), symbol.name.size()));
        const bool is_copy =
            suffix.starts_with(".constprop.") || suffix.starts_with(".isra.") || suffix.starts_with(".lto_priv.");
        if (symbol.name.starts_with(name) && (suffix.empty() || is_copy) && symbol.kind != Symbol::Kind::Object) {
            addresses.push_back(symbol.address);
        }
    }
    if (!addresses.empty()) {
        return addresses;
    }
    for (const Symbol& function : image.functions()) {
        // A piece that the compiler has split off is entered in the middle of the function's work.
        const bool is_piece = function.name.find(".part.") != std::string_view::npos;
        if (!is_piece && image.is_function_entry(function.address) && names_function_of({&name, 1}, image, function)) {
            addresses.push_back(function.address);
        }
    }
    return addresses;
}

Stubs::Stubs(Machine& machine, const BareMetalAbi& abi, Images images, const Board& board)
    : machine_(machine), abi_(abi), images_(std::move(images)) {
    for (const Board::Skip& skip : board.skips) {
        try {
            add(skip.function, [&skip](std::span<const std::int64_t> /*arguments*/) { return skip.result; });
        } catch (const Error& error) {
            fail("{}: 'function': {}", skip.origin, error.what());
        }
    }
}

void Stubs::add(const std::string& function, const Body& body) {
    bool found = false;
    for (const ElfFile* image : images_) {
        for (const std::uint64_t address : find_code(*image, function)) {
            if (!result_sizes_.contains(image)) {
                result_sizes_[image] = read_result_sizes(*image);
            }
            const auto& sizes = result_sizes_.at(image);
            stubs_[address] = {body, sizes.contains(address) ? std::optional(sizes.at(address)) : std::nullopt};
            machine_.breakpoints().add(address);
            found = true;
        }
    }
    if (!found) {
        fail("the image has no code named '{}'; if it was inlined everywhere, see `nm` for the names that "
             "there are",
             printable(function));
    }
}

bool Stubs::call() {
    const auto stub = stubs_.find(machine_.pc());
    if (stub == stubs_.end()) {
        return false;
    }
    const unsigned word_size = machine_.target().word_size;
    std::array<std::int64_t, argument_count> arguments{};
    for (std::size_t index = 0; index < arguments.size(); ++index) {
        if (index < abi_.arguments.size()) {
            arguments[index] = static_cast<std::int64_t>(machine_.registers().read(abi_.arguments[index]));
        } else {
            // A word above the top of the stack is no argument, and stays 0.
            const std::uint64_t address = machine_.sp() + (index - abi_.arguments.size()) * word_size;
            static_cast<void>(machine_.memory().read(address, &arguments[index], word_size));
        }
    }
    const std::int64_t result = stub->second.body(arguments);
    return_from_function(result, stub->second.result_size.value_or(size_to_hold(result)));
    return true;
}

/// It writes no register but the result's: GCC keeps values in all those that it knows a callee to leave alone.
void Stubs::return_from_function(std::int64_t result, std::uint64_t size) {
    Registers& registers = machine_.registers();
    if (size != 0) {
        registers.write(abi_.arguments[0], result);
    }
    if (size > machine_.target().word_size) {
        registers.write(abi_.arguments[1], result >> 32);
    }
    machine_.branch_to(registers.read(abi_.link_register));
    machine_.transfers().returned_from_function();
}

} // namespace emucov
