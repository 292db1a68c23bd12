#pragma once

#include "support/files.hpp"
#include "targets/decoder.hpp"
#include "targets/toolchain.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace emucov {

struct CpuModel {
    std::string_view name; ///< As `--cpu` takes it, such as "cortex-m4".
    int unicorn_model = 0;
    bool microcontroller = false;  ///< ARM's M profile.
    std::uint64_t features = 0;    ///< Its instruction-set extensions. Each architecture defines its own bits.
    std::uint32_t part_number = 0; ///< What its identification register says, where the driver supplies that.
    unsigned vector_size = 0;      ///< The bytes in a scalable vector, such as SVE's. It is 0 if there are none.
};

/// Where a function finds its first arguments and leaves its result, as Unicorn's register numbers.
struct CallingConvention {
    std::array<int, 4> arguments{};
    int result = 0;
    int first_go_argument = 0; ///< Go has a convention of its own. This is 0 if it passes arguments on the stack.
};

struct BareMetalAbi;
class CpuDriver;
struct DebugAbi;
struct LinuxAbi;
struct RelocationType;

/// One architecture. Code outside its folder asks this instead of asking which architecture it has.
struct Target {
    std::string_view name;  ///< "arm", "aarch64" or "x86_64".
    std::string_view title; ///< How messages spell it: "ARM", "AArch64" or "x86-64".
    std::uint16_t elf_machine = 0;
    unsigned word_size = 0; ///< In bytes.
    ToolchainConventions toolchain;
    CallingConvention calling_convention;
    std::span<const CpuModel> cpus;
    /// Changes a CPU as a property after its name asks, such as "sve=off". Returns false for one that it does not know.
    bool (*apply_property)(CpuModel& cpu, std::string_view property) = nullptr;
    /// Names the `default_cpu`. Null where that is always the first of `cpus`.
    std::string_view (*choose_cpu)(Bytes attributes) = nullptr;
    std::unique_ptr<Decoder> (*make_decoder)(const CpuModel& cpu) = nullptr;
    std::unique_ptr<CpuDriver> (*make_driver)(const CpuModel& cpu) = nullptr;
    /// The relocations of object files that can be applied: see relocations.hpp.
    std::span<const RelocationType> (*relocation_types)() = nullptr;
    DebugAbi (*debug_abi)(const CpuModel& cpu) = nullptr;
    const LinuxAbi& linux_abi;
    const BareMetalAbi* bare_metal_abi = nullptr; ///< Null if only Linux programs can be run.

    /// The CPU that a file was built for, given the contents of its `attributes_section`, which may be empty.
    [[nodiscard]] const CpuModel& default_cpu(Bytes attributes) const;

    /// Takes a name, and perhaps properties after commas. Throws an Error that lists the known names.
    [[nodiscard]] const CpuModel& find_cpu(std::string_view cpu_name) const;
};

std::span<const Target* const> all_targets();

/// The titles of all architectures, for a message: "ARM, AArch64 and x86-64".
std::string all_target_titles();

/// Null for an architecture that emucov does not know.
const Target* find_target(std::uint16_t elf_machine);

/// These throw an Error for an architecture that emucov does not know.
const Target& target_for_machine(std::uint16_t elf_machine);
const Target& target_named(std::string_view name);

} // namespace emucov
