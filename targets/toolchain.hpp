#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace emucov {

/// The conventions that an architecture's ELF supplement (its psABI) and its compilers and linkers follow.
struct ToolchainConventions {
    /// How its target triples start, as "arm" does "arm-none-eabi".
    std::span<const std::string_view> triple_prefixes;

    /// Whether dynamic relocations are RELA records, in `.rela.*`, rather than REL records, in `.rel.*`.
    bool relocations_have_addends = true;
    /// The section of build attributes, which say what CPU a file needs. Empty if there is no such section.
    std::string_view attributes_section;

    /// The letters of its mapping symbols, which mark each change between instructions and data: "xd" for `$x` and
    /// `$d`. The letter 'd' stands for data and 't' for Thumb code.
    std::string_view mapping_symbols;
    /// Whether it has a second instruction set, chosen by bit 0 of a code address. Only symbols tell which set a
    /// function is in, so the rest of a stripped file cannot be decoded.
    bool has_thumb_bit = false;

    /// How GNU ld ends the names of its veneers, and how lld starts the names of its range-extension thunks.
    std::span<const std::string_view> veneer_suffixes;
    std::span<const std::string_view> thunk_prefixes;
    /// How linkers start the names of the patches with which they work around processor errata.
    std::span<const std::string_view> erratum_patch_prefixes;

    /// Word-aligned instructions that show what a stripped file was linked for: those that ask for semihosting, and
    /// those that make a Linux syscall.
    std::span<const std::uint32_t> semihosting_instructions;
    std::span<const std::uint32_t> syscall_instructions;
};

} // namespace emucov
