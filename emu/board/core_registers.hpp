#pragma once

#include <cstdint>

namespace emucov {

/// The memory-mapped registers that Arm puts in every Cortex-M, as the bus sees them.
class CoreRegisters {
public:
    static constexpr std::uint32_t begin = 0xe0000000;
    static constexpr std::uint32_t end = 0xe0040000;

    virtual ~CoreRegisters() = default;

    /// Both take the address of a whole word. `lanes` has the bits of the bytes that are written.
    virtual std::uint32_t read(std::uint32_t address) = 0;
    virtual void write(std::uint32_t address, std::uint32_t value, std::uint32_t lanes) = 0;
    /// Whether this model of core has bit-band aliases, unless the board file says otherwise.
    [[nodiscard]] virtual bool has_bit_banding() const = 0;
};

} // namespace emucov
