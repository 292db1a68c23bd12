#pragma once

#include "loader/elf_file.hpp"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace emucov {

struct DebugInfo;

/// What is known of an address. Unknown parts are empty or 0.
struct SourceFrame {
    std::string function; ///< Demangled.
    std::string file;
    std::uint32_t line = 0;
};

/// Reads a file's DWARF once, to look up many addresses. The file must outlive it.
class Symbolizer {
public:
    explicit Symbolizer(const ElfFile& file);

    /// The source position of an address, then those of the calls that it was inlined through. Never empty, and never
    /// throws: it explains crashes, so without usable DWARF it falls back to symbols.
    [[nodiscard]] std::vector<SourceFrame> frames_at(std::uint64_t address) const;

private:
    std::shared_ptr<const ElfFile> debug_file_;
    const ElfFile& symbols_;
    std::shared_ptr<const DebugInfo> info_;
};

/// The same for a single address.
std::vector<SourceFrame> symbolize(const ElfFile& file, std::uint64_t address);

} // namespace emucov
