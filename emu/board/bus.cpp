#include "emu/board/bus.hpp"

#include "emu/board/memory_map.hpp"
#include "emu/board/svd.hpp"
#include "support/error.hpp"

#include <algorithm>
#include <cstring>

namespace emucov {
namespace {

constexpr std::uint64_t peripherals_begin = 0x40000000;
constexpr std::uint64_t peripherals_end = 0x60000000;
/// The end of the Private Peripheral Bus, where vendors put debug and trace registers.
/// Wild pointers such as 0xdeadbeef and -4 stay unmapped.
constexpr std::uint64_t private_bus_end = 0xe0100000;
constexpr std::uint64_t device_size = 4096;

/// Bit-banding (Cortex-M3 Technical Reference Manual, DDI 0337, section 3.7): the first MiB of SRAM and the first MiB
/// of the peripherals each have an alias region 32 MiB higher, in which each word stands for one bit.
constexpr std::uint64_t sram_begin = 0x20000000;
constexpr std::uint64_t bit_band_size = 1 << 20;
constexpr std::uint64_t alias_offset = 0x02000000;
constexpr std::uint64_t alias_scale = 32;

constexpr std::uint32_t all_lanes = 0xffffffff;

constexpr std::uint32_t lanes_of(unsigned bytes) {
    return all_lanes >> 8 * (4 - bytes);
}

} // namespace

Bus::Bus(Machine& machine, const Board& board, Peripherals& peripherals, CoreRegisters* system)
    : machine_(machine), peripherals_(peripherals), system_(system),
      bit_banding_(system != nullptr && board.bit_banding.value_or(system->has_bit_banding())),
      memory_(machine, board) {
    for (const Board::Register& description : board.registers) {
        map_registers(description.address, 4, description.origin + ": 'address'");
    }
    if (board.uart) {
        map_registers(*board.uart, 1, "the UART's address");
    }
    if (system != nullptr) {
        map_cortex_m_ranges();
    }
    if (board.svd) {
        map_svd_registers(*board.svd);
    }
    machine_.set_devices(this);
}

Bus::~Bus() {
    machine_.set_devices(nullptr);
}

void Bus::map_registers(std::uint64_t address, std::uint64_t size, const std::string& what) {
    GuestMemory& memory = machine_.memory();
    const std::uint64_t end = address + size;
    if (end > memory.limit()) {
        fail("{} {:#x} is outside the address space", what, address);
    }
    const auto& regions = memory.regions();
    const Region* const first = memory.region_at(address);
    for (auto each = regions.lower_bound(first != nullptr ? first->begin : address);
         each != regions.end() && each->first < end; ++each) {
        if (!each->second.device) {
            fail("{} {:#x} {} the memory at {:#x} to {:#x}, not in a peripheral", what, address,
                 each->first <= address ? "is in" : "ends in", each->first, each->second.end - 1);
        }
    }
    if (system_ != nullptr && address < CoreRegisters::end && end > CoreRegisters::begin) {
        fail("{} {:#x} is one of the core's own registers", what, address);
    }
    map_devices_into_gaps(memory, address - address % device_size, (end + device_size - 1) / device_size * device_size);
}

/// An SVD file may also describe the core's registers and words in flash, which stay as they are.
void Bus::map_svd_registers(const Svd& svd) {
    GuestMemory& memory = machine_.memory();
    for (auto word = svd.words.begin(); word != svd.words.end() && word->first < memory.limit();) {
        map_devices_into_gaps(memory, word->first, word->first + 4);
        word = svd.words.lower_bound(memory.region_at(word->first)->end);
    }
}

void Bus::map_cortex_m_ranges() {
    GuestMemory& memory = machine_.memory();
    map_devices_into_gaps(memory, peripherals_begin, peripherals_end);
    map_devices_into_gaps(memory, CoreRegisters::begin, private_bus_end);
    // Only RAM that exists has an alias.
    for (std::uint64_t offset = 0; bit_banding_ && offset < bit_band_size; offset += memory.page_size()) {
        if (memory.allows(sram_begin + offset, memory.page_size(), may_write)) {
            const std::uint64_t alias = sram_begin + alias_offset + offset * alias_scale;
            map_devices_into_gaps(memory, alias, alias + memory.page_size() * alias_scale);
        }
    }
}

bool Bus::is_system(std::uint64_t address) const {
    return system_ != nullptr && address >= CoreRegisters::begin && address < CoreRegisters::end;
}

std::optional<Bus::Bit> Bus::aliased_bit(std::uint64_t address) const {
    for (const std::uint64_t base : {sram_begin, peripherals_begin}) {
        const std::uint64_t offset = address - (base + alias_offset);
        if (bit_banding_ && offset < bit_band_size * alias_scale && !peripherals_.is_described(address)) {
            const std::uint64_t bit = offset / 4;
            return Bit{.word = base + bit / 32 * 4, .mask = 1U << bit % 32};
        }
    }
    return std::nullopt;
}

std::uint32_t Bus::read_word(std::uint64_t address) {
    if (is_system(address)) {
        return system_->read(address);
    }
    if (const auto bit = aliased_bit(address)) {
        const auto in_ram = machine_.memory().load<std::uint32_t>(bit->word);
        return ((in_ram ? *in_ram : peripherals_.read(bit->word)) & bit->mask) != 0 ? 1 : 0;
    }
    return peripherals_.read(address);
}

void Bus::write_word(std::uint64_t address, std::uint32_t value, std::uint32_t lanes) {
    if (is_system(address)) {
        system_->write(address, value, lanes);
        return;
    }
    const auto bit = aliased_bit(address);
    if (!bit) {
        peripherals_.write(address, value, lanes);
        return;
    }
    const std::uint32_t new_bit = value % 2 != 0 ? bit->mask : 0;
    if (const auto in_ram = machine_.memory().load<std::uint32_t>(bit->word)) {
        // `GuestMemory::store` would invalidate translated code, which is not safe in the middle of a block.
        const std::uint32_t word = (*in_ram & ~bit->mask) | new_bit;
        std::memcpy(machine_.memory().host(bit->word), &word, sizeof word);
    } else {
        peripherals_.write(bit->word, new_bit, bit->mask);
    }
}

std::uint64_t Bus::read(std::uint64_t address, unsigned size) {
    std::uint64_t value = 0;
    for (unsigned done = 0; done < size;) {
        const unsigned lane = (address + done) % 4;
        const unsigned bytes = std::min(size - done, 4 - lane);
        value |= std::uint64_t{(read_word(address + done - lane) >> 8 * lane) & lanes_of(bytes)} << 8 * done;
        done += bytes;
    }
    return value;
}

void Bus::write(std::uint64_t address, unsigned size, std::uint64_t value) {
    if (memory_.has_flash() && memory_.program(address, size, value)) {
        return;
    }
    for (unsigned done = 0; done < size;) {
        const unsigned lane = (address + done) % 4;
        const unsigned bytes = std::min(size - done, 4 - lane);
        const std::uint32_t part = (value >> 8 * done) & lanes_of(bytes);
        write_word(address + done - lane, part << 8 * lane, lanes_of(bytes) << 8 * lane);
        done += bytes;
    }
}

bool Bus::is_peripheral_access(std::uint64_t address, std::uint64_t size) const {
    const Region* region = machine_.memory().region_at(address);
    return region != nullptr && region->device && !is_system(address) && size <= sizeof(std::uint64_t) &&
           address + size <= region->end;
}

std::optional<std::string> Bus::read_bytes(std::uint64_t address, std::uint64_t size) {
    std::string bytes(size, '\0');
    if (is_peripheral_access(address, size)) {
        const std::uint64_t value = read(address, size);
        std::memcpy(bytes.data(), &value, size);
        return bytes;
    }
    return size == 0 || machine_.memory().read(address, bytes.data(), size) ? std::optional(bytes) : std::nullopt;
}

bool Bus::write_bytes(std::uint64_t address, std::string_view bytes) {
    if (is_peripheral_access(address, bytes.size())) {
        std::uint64_t value = 0;
        std::memcpy(&value, bytes.data(), bytes.size());
        write(address, bytes.size(), value);
        return true;
    }
    peripherals_.note_change();
    return bytes.empty() || memory_.write(address, bytes);
}

} // namespace emucov
