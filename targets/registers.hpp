#pragma once

#include <cstdint>

namespace emucov {

/// A CPU's registers, by Unicorn's names for them (UC_ARM_REG_R0 and so on).
class Registers {
public:
    virtual ~Registers() = default;

    /// For registers that are wider than 64 bits or are structures: `value` is what Unicorn's API takes.
    virtual void read_into(int id, void* value) const = 0;
    virtual void write_from(int id, const void* value) = 0;
    /// QEMU's CPUArchState, for the registers that Unicorn's API does not reach.
    [[nodiscard]] virtual std::uint8_t* state() const = 0;

    [[nodiscard]] std::uint64_t read(int id) const {
        std::uint64_t value = 0;
        read_into(id, &value);
        return value;
    }
    void write(int id, std::uint64_t value) { write_from(id, &value); }
};

} // namespace emucov
