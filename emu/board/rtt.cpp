#include "emu/board/rtt.hpp"

#include <algorithm>
#include <limits>

namespace emucov {
namespace {

constexpr std::string_view signature = "SEGGER RTT";
/// The control block starts with the signature and two channel counts. Each channel then has a pointer to its name, a
/// pointer to its buffer, and `Positions`.
constexpr std::uint64_t first_channel_offset = 24;

struct Positions {
    std::uint32_t size;
    std::uint32_t write;
    std::uint32_t read;
};

constexpr std::uint64_t budget_with_known_writers = 20'000;
constexpr std::uint64_t budget_before_set_up = 64;

} // namespace

RttReader::RttReader(const std::vector<const ElfFile*>& images, GuestMemory& memory, unsigned word_size)
    : memory_(memory), word_size_(word_size) {
    for (const ElfFile* image : images) {
        const Symbol* block = image->find_symbol("_SEGGER_RTT");
        if (block == nullptr) {
            continue;
        }
        control_blocks_.push_back(block->address);
        for (const Symbol& function : image->functions()) {
            if (function.name.starts_with("SEGGER_RTT_Write") || function.name.starts_with("SEGGER_RTT_PutChar")) {
                writers_.push_back(function.address);
            }
        }
    }
}

std::uint64_t RttReader::budget() const {
    if (control_blocks_.empty()) {
        return std::numeric_limits<std::uint64_t>::max();
    }
    if (!writers_.empty()) {
        return budget_with_known_writers;
    }
    // The writers were inlined or have other names. No copying loop moves more than 8 bytes an instruction.
    return buffer_size_ == 0 ? budget_before_set_up : std::max(buffer_size_ / 8, 1U);
}

void RttReader::drain(Console& console) {
    for (const std::uint64_t control_block : control_blocks_) {
        drain_block(control_block, console);
    }
}

void RttReader::drain_block(std::uint64_t control_block, Console& console) {
    if (memory_.read_string(control_block, signature.size()) != signature) {
        return;
    }
    const std::uint64_t channel = control_block + first_channel_offset;
    const std::uint64_t positions_address = channel + 2 * word_size_;
    std::uint64_t buffer = 0;
    auto positions = memory_.load<Positions>(positions_address);
    if (!positions || !memory_.read(channel + word_size_, &buffer, word_size_) || positions->write >= positions->size ||
        positions->read >= positions->size) {
        return;
    }
    buffer_size_ = positions->size;
    const auto* bytes = reinterpret_cast<const char*>(memory_.readable(buffer, positions->size));
    if (bytes == nullptr || positions->read == positions->write) {
        return;
    }
    std::string text;
    if (positions->write < positions->read) {
        text.assign(bytes + positions->read, bytes + positions->size);
        positions->read = 0;
    }
    text.append(bytes + positions->read, bytes + positions->write);
    positions->read = positions->write;
    if (memory_.store(positions_address, *positions)) {
        console.write(text);
    }
}

} // namespace emucov
