#include "emu/board/peripherals.hpp"

#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace emucov {
namespace {

constexpr std::size_t most_listed = 32;

std::uint64_t mix(std::uint64_t address, std::uint32_t value) {
    constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
    const std::uint64_t product = ((address << 32) ^ value) * odd_multiplier;
    return (product ^ (product >> 32)) * odd_multiplier;
}

std::string times(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

} // namespace

Peripherals::Peripherals(const Machine& machine, Console& console, const Board& board)
    : machine_(machine), console_(console), uart_(board.uart) {
    for (const Board::Register& description : board.registers) {
        words_[description.address].description = &description;
    }
}

Peripherals::Word& Peripherals::word_at(std::uint64_t address) {
    if (const auto found = words_.find(address); found != words_.end()) {
        return found->second;
    }
    if (words_.size() == most_registers) {
        overflowed_ = true;
        return overflow_;
    }
    return words_[address] = {.first_block = machine_.current_block()};
}

bool Peripherals::holds_uart(std::uint64_t address) const {
    return uart_ && *uart_ - address < 4;
}

bool Peripherals::is_described(std::uint64_t address) const {
    const auto found = words_.find(address);
    return holds_uart(address) || (found != words_.end() && found->second.description != nullptr);
}

std::uint32_t Peripherals::read(std::uint64_t address) {
    Word& word = word_at(address);
    std::uint32_t value = word.written;
    if (const Board::Register* description = word.description) {
        const std::vector<std::uint32_t>& sequence = description->sequence;
        if (!sequence.empty()) {
            value = sequence[std::min<std::uint64_t>(word.reads, sequence.size() - 1)];
            fingerprint_ += word.reads + 1 < sequence.size() ? 1 : 0;
        }
        value += description->step * word.reads_since_write++;
        fingerprint_ += description->step != 0 ? 1 : 0;
        for (const auto [bit, leader] : description->followers) {
            value = (value & ~(1U << bit)) | ((word.written >> leader) % 2 << bit);
        }
        value |= description->always_set;
    }
    ++word.reads;
    ++unanswered_reads_;
    word.last_value = value;
    word.last_reader = machine_.current_block();
    word.last_read_time = machine_.clock();
    return word.forced.value_or(value);
}

void Peripherals::write(std::uint64_t address, std::uint32_t value, std::uint32_t lanes) {
    if (holds_uart(address) && (lanes >> 8 * (*uart_ - address)) % 2 != 0) {
        const auto character = static_cast<char>(value >> 8 * (*uart_ - address));
        console_.write({&character, 1});
        unanswered_reads_ = 0;
        return;
    }
    Word& word = word_at(address);
    const std::uint32_t before = std::exchange(word.written, (word.written & ~lanes) | value);
    ++word.writes;
    word.reads_since_write = 0;
    if (word.written != before) {
        fingerprint_ += mix(address, word.written) - mix(address, before);
        unanswered_reads_ = 0;
    }
}

void Peripherals::reset() {
    for (auto& [address, word] : words_) {
        word.written = 0;
        word.reads_since_write = 0;
    }
}

void Peripherals::force(std::uint64_t address, std::optional<std::uint32_t> value) {
    word_at(address).forced = value;
}

std::vector<Peripherals::Read> Peripherals::read_since(std::uint64_t clock) const {
    std::vector<Read> reads;
    for (const auto& [address, word] : words_) {
        if (word.last_read_time > clock) {
            reads.push_back(
                {address, word.last_reader, word.last_value, word.writes == 0 && word.first_block != word.last_reader});
        }
    }
    std::ranges::sort(reads, {}, &Read::address);
    return reads;
}

std::string Peripherals::describe_unknown(const ElfFile& image) const {
    std::vector<std::uint64_t> unknown;
    for (const auto& [address, word] : words_) {
        if (!is_described(address)) {
            unknown.push_back(address);
        }
    }
    if (unknown.empty()) {
        return {};
    }
    std::ranges::sort(unknown);
    std::string text = fmt::format("the image used {}, taken to read back what is written:",
                                   times(unknown.size(), "unknown peripheral register"));
    for (std::size_t index = 0; index < std::min(unknown.size(), most_listed); ++index) {
        const Word& word = words_.at(unknown[index]);
        text +=
            fmt::format("\n  {:#010x}  {}, {}", unknown[index], times(word.reads, "read"), times(word.writes, "write"));
        if (const Symbol* function = image.function_at(word.first_block)) {
            text += fmt::format(", first in {}", printable(function->name));
        }
    }
    if (unknown.size() > most_listed) {
        text +=
            fmt::format("\n  and {} more, up to {:#010x}", with_commas(unknown.size() - most_listed), unknown.back());
    }
    return text;
}

} // namespace emucov
