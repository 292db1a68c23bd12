#include "emu/record/cache.hpp"

#include "support/error.hpp"

#include <bit>
#include <utility>

namespace emucov {
namespace {

constexpr std::uint64_t most_lines = std::uint64_t{1} << 24;
constexpr std::uint64_t most_ways = 1024;
constexpr std::uint64_t no_line = ~std::uint64_t{0};

} // namespace

Cache::Cache(const CacheGeometry& geometry) : ways_(geometry.ways) {
    const auto [size, ways, line] = geometry;
    if (line < 4 || !std::has_single_bit(line) || ways == 0 || size % line != 0 || size / line % ways != 0 ||
        !std::has_single_bit(size / line / ways)) {
        fail("there is no cache of {},{},{}: its line must be a power of two from 4, and SIZE / WAYS / LINE a power of "
             "two",
             size, ways, line);
    }
    if (size / line > most_lines || ways > most_ways) {
        fail("a cache of {},{},{} is past the limit of {} lines and {} ways", size, ways, line, most_lines, most_ways);
    }
    line_bits_ = std::countr_zero(line);
    set_mask_ = size / line / ways - 1;
    latest_.assign(set_mask_ + 1, no_line);
    older_.assign(size / line - latest_.size(), no_line);
}

bool Cache::misses(std::uint64_t address, unsigned size) {
    const std::uint64_t last = (address + size - 1) >> line_bits_;
    bool missed = false;
    for (std::uint64_t line = address >> line_bits_; line <= last; ++line) {
        // The line goes to the front, and pushes the others back as far as its old place.
        std::uint64_t* set = older_.data() + (line & set_mask_) * (ways_ - 1);
        std::uint64_t displaced = std::exchange(latest_[line & set_mask_], line);
        for (std::uint64_t way = 0; way + 1 < ways_ && displaced != line; ++way) {
            displaced = std::exchange(set[way], displaced);
        }
        missed = missed || displaced != line;
    }
    return missed;
}

} // namespace emucov
