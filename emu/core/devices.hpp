#pragma once

#include <cstdint>

namespace emucov {

/// What lies behind device pages. These are called in the middle of a block: they must not touch registers or the
/// memory map, but may call `Machine::pause`, `clock` and `current_block`.
class Devices {
public:
    virtual ~Devices() = default;
    virtual std::uint64_t read(std::uint64_t address, unsigned size) = 0;
    virtual void write(std::uint64_t address, unsigned size, std::uint64_t value) = 0;
    /// Whether a store to this read-only address is for a device, as when flash is being programmed.
    [[nodiscard]] virtual bool takes_store(std::uint64_t /*address*/) const { return false; }
};

} // namespace emucov
