#pragma once

#include "emu/board/board_file.hpp"
#include "emu/machine/machine.hpp"
#include "loader/elf_file.hpp"

#include <cstdint>
#include <memory>
#include <optional>

namespace emucov {

/// The four fields of semihosting's SYS_HEAPINFO.
struct HeapAndStack {
    std::uint64_t heap_base = 0;
    std::uint64_t heap_limit = 0;
    std::uint64_t stack_base = 0; ///< The high address.
    std::uint64_t stack_limit = 0;
};

struct MemoryLayout {
    std::optional<std::uint32_t> vector_table; ///< Only on Cortex-M, and not in newlib's default link.
    HeapAndStack ram;
};

/// Maps the flash and RAM that the image and the board file imply, and loads the image as a programmer would,
/// together with whatever `--load` adds. The layout is that of the image that boots.
MemoryLayout map_image(Machine& machine, const std::shared_ptr<const ElfFile>& image, const Board& board,
                       std::optional<std::uint32_t> (*find_vector_table)(const ElfFile&));

/// Maps as device pages the parts of a range that are not mapped yet.
void map_devices_into_gaps(GuestMemory& memory, std::uint64_t begin, std::uint64_t end);

} // namespace emucov
