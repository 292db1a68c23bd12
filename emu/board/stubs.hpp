#pragma once

#include "emu/board/board_file.hpp"
#include "emu/machine/machine.hpp"
#include "loader/elf_file.hpp"
#include "targets/bare_metal_abi.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace emucov {

/// The image that boots, then those that `--load` adds.
using Images = std::vector<const ElfFile*>;

/// The addresses of all code with this name. Static functions may share a name, and GCC names its specialised copies
/// like "name.constprop.0". If no symbol has the name, it is taken as a pattern, such as "Uart::init" or "HAL_I2C_*".
std::vector<std::uint64_t> find_code(const ElfFile& image, const std::string& name);

/// The guest's functions that do not run, because a board file's [[skip]] or a script's `stub` stands in for them.
class Stubs {
public:
    /// Gets the first words of the function's arguments, and returns its result.
    using Body = std::function<std::int64_t(std::span<const std::int64_t> arguments)>;

    /// Throws an Error for a [[skip]] whose function no image has.
    Stubs(Machine& machine, const BareMetalAbi& abi, Images images, const Board& board);

    /// Throws an Error if no image has the function.
    void add(const std::string& function, const Body& body);
    /// If PC is at such a function, does the stub's work and returns to the caller.
    bool call();
    /// Returns from the function at whose entry PC is, with a result of `size` bytes.
    void return_from_function(std::int64_t result, std::uint64_t size);

private:
    struct Stub {
        Body body;
        std::optional<std::uint64_t> result_size; ///< From the debug information.
    };

    Machine& machine_;
    const BareMetalAbi& abi_;
    Images images_;
    std::map<const ElfFile*, std::map<std::uint64_t, std::uint64_t>> result_sizes_;
    std::map<std::uint64_t, Stub> stubs_;
};

} // namespace emucov
