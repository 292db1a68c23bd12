#pragma once

#include "emu/codegen/assembler.hpp"
#include "emu/codegen/guest.hpp"

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

namespace emucov::codegen {

struct Exit;

/// Where an exit leads for one guest address.
struct Route {
    std::uint64_t target = ~std::uint64_t{0}; ///< With bit 32 set for Thumb state.
    const Exit* from = nullptr;
    const std::uint8_t* code = nullptr;
    void* edge = nullptr; ///< The recorder's.
};

/// A place where generated code leaves a block and is not linked to the next.
struct alignas(64) Exit {
    Route first;
    void* block = nullptr;
    /// For a call: the code that the host expects the return at, which jumps to RAX.
    const std::uint8_t* landing = nullptr;
    std::uint32_t number = 0; ///< Well mixed.
    /// For a return: the CPU's modes that it leaves, outside Thumb state and in it, once they are known.
    std::array<std::uint32_t, 2> modes{~0U, ~0U};
};

/// Where the returns from a call go on.
struct Comeback {
    static constexpr std::uint32_t unknown = ~1U;

    const std::uint8_t* landing = nullptr;
    const std::uint8_t* code = nullptr;
    std::uint32_t modes = unknown; ///< Those that the code is for.
};

/// Remembers where calls, returns and indirect jumps went on. It is asked far more often than anything else.
///
/// QEMU's own cache is small, and works out all of the CPU's modes to choose among the translations of an address.
/// But the modes are the same whenever one exit is taken, Thumb state apart, so the exit and its target are enough.
class Routes {
public:
    explicit Routes(const Guest& guest) : guest_(guest) {}

    Exit& add_exit(void* block);

    // All these are about the address in PC.

    [[nodiscard]] const Route* find(const Exit& exit) const;
    /// Writes code that does the same for the Exit in RBX, and leaves the Route in RSI.
    void write_find(x86::Assembler& code, const std::uint8_t* if_missing) const;
    void remember(Exit& exit, const std::uint8_t* code, void* edge);
    void remember_return(Exit& exit, Comeback& comeback, const tcg::Translation& to);

    void set_landing(Comeback& comeback, const std::uint8_t* landing);
    /// Some code has been dropped. This takes time only for what was remembered since the last time.
    void forget();
    /// All code has.
    void forget_exits();

private:
    struct alignas(64) Set {
        std::array<Route, 2> routes;
    };
    static constexpr std::size_t set_count = 1U << 12;

    [[nodiscard]] std::uint8_t instruction_set() const;
    [[nodiscard]] std::uint64_t target() const;

    const Guest& guest_;
    std::deque<Exit> exits_;
    std::vector<Set> sets_{set_count}; ///< For the routes after an exit's first.
    std::vector<Route*> routes_in_use_;
    std::vector<Comeback*> comebacks_in_use_;
};

} // namespace emucov::codegen
