// Finds an instruction's row, and walks over the segments of its vectors.

#include "targets/aarch64/sve/encoding.hpp"

#include <cstring>
#include <optional>

namespace emucov::aarch64::sve {
namespace {

/// The fields that hold both the size of a shift's lanes and its count.
unsigned shift_field(Size rule, Bits bits) {
    return bits(23, 22) << 5 | (rule == Size::Shift ? bits(20, 16) : bits(9, 5));
}

std::optional<unsigned> lane_size(Size rule, Bits bits) {
    const unsigned size = bits(23, 22);
    const auto provided = [](bool allowed, unsigned value) { return allowed ? std::optional(value) : std::nullopt; };
    switch (rule) {
    case Size::Any:
        return size;
    case Size::NotByte:
        return provided(size != 0, size);
    case Size::NotByteAt17:
        return provided(bits(18, 17) != 0, bits(18, 17));
    case Size::ByteOrHalf:
        return provided(size < 2, size);
    case Size::WordOrDouble:
        return provided(size >= 2, size);
    case Size::HalfIfIndexed:
        return std::max(size, 1U);
    case Size::Bit22:
        return 2 + bits(22, 22);
    case Size::Shift:
    case Size::PredicatedShift:
        return provided(shift_field(rule, bits) >= 8, std::bit_width(shift_field(rule, bits)) - 4);
    case Size::Word:
        return 2;
    case Size::Double:
        break;
    }
    return 3;
}

VectorSegment broadcast(std::uint64_t value, unsigned size) {
    constexpr std::uint64_t ones[] = {0x0101010101010101, 0x0001000100010001, 0x0000000100000001, 1};
    const std::uint64_t half = (value & ~std::uint64_t{0} >> (64 - (8 << size))) * ones[size];
    return std::bit_cast<VectorSegment>(Lanes<std::uint64_t>{half, half});
}

VectorSegment segment_of(const State& state, unsigned vector, unsigned offset) {
    VectorSegment segment;
    std::memcpy(segment.data(), state.vectors.z[vector] + offset, segment_size);
    return segment;
}

VectorSegment broadcast_lane(const State& state, unsigned vector, unsigned offset, unsigned index, unsigned size) {
    std::uint64_t value = 0; // It may reach into the next segment or register, which is harmless.
    std::memcpy(&value,
                reinterpret_cast<const std::uint8_t*>(&state.vectors) + vector * longest_vector + offset +
                    (index << size),
                sizeof value);
    return broadcast(value, size);
}

/// The smaller the lanes, the more bits the index takes from the number of Zm.
VectorSegment indexed_source(const SveExecution& x, unsigned offset, bool is_long) {
    const Bits bits = x.bits;
    const unsigned vector = x.size == 3 ? bits(19, 16) : bits(18, 16);
    const unsigned index = x.size == 3 ? bits(20, 20) : (x.size == 1 ? bits(22, 22) * 4 : 0) + bits(20, 19);
    return is_long ? broadcast_lane(x.state, vector, offset, index * 2 + bits(11, 11), x.size - 1)
                   : broadcast_lane(x.state, vector, offset, index, x.size);
}

void read_sources(SveExecution& x, const Encoding& encoding, unsigned offset) {
    const Bits bits = x.bits;
    const unsigned lane_width = 8U << x.size;
    x.d = segment_of(x.state, bits(4, 0), offset);
    x.n = segment_of(x.state, bits(9, 5), offset);
    switch (encoding.form) {
    case Form::Destructive:
    case Form::Predicated:
        x.m = std::exchange(x.n, x.d);
        break;
    case Form::PredicatedReversed:
        x.m = x.d;
        break;
    case Form::Indexed:
    case Form::IndexedLong:
        x.m = indexed_source(x, offset, encoding.form == Form::IndexedLong);
        break;
    case Form::PredicatedShiftLeft:
        x.n = x.d;
        [[fallthrough]];
    case Form::ShiftLeft:
        x.m = broadcast(shift_field(encoding.size, bits) - lane_width, x.size);
        break;
    case Form::PredicatedShiftRight:
        x.n = x.d;
        [[fallthrough]];
    case Form::ShiftRight:
        x.m = broadcast(std::uint64_t{shift_field(encoding.size, bits)} - 2 * lane_width, x.size);
        break;
    case Form::NeonIndexed:
        x.m = broadcast_lane(x.state, bits(20, 16), 0, bits(11, 11) * 2 + bits(21, 21), 2);
        break;
    case Form::NeonIndexedLong:
        x.m = broadcast_lane(x.state, bits(19, 16), 0, bits(11, 11) * 4 + bits(21, 20), 1);
        break;
    default:
        x.m = segment_of(x.state, bits(20, 16), offset);
    }
}

void write_active_lanes(const SveExecution& x, std::uint8_t* destination) {
    const auto lanes = static_cast<std::uint16_t>(lane_bits(x.size));
    if ((x.mask & lanes) == lanes) {
        std::memcpy(destination, x.d.data(), segment_size);
        return;
    }
    for (unsigned active = x.mask & lanes; active != 0; active &= active - 1) {
        const unsigned byte = std::countr_zero(active);
        std::memcpy(destination + byte, &x.d[byte], 1U << x.size);
    }
}

std::uint64_t run(Cpu& cpu, std::uint64_t row, std::uint64_t word, std::uint64_t size, std::uint64_t length) {
    const Encoding& encoding = *reinterpret_cast<const Encoding*>(row);
    const Form form = encoding.form;
    SveExecution x{state_of(cpu), Bits(word), static_cast<unsigned>(size), static_cast<unsigned>(length), 0xffff};
    std::uint8_t* const destination = x.state.vectors.z[x.bits(4, 0)];
    if (form == Form::Whole) {
        encoding.execute(x);
    } else if (form >= Form::Neon) {
        const bool is_half = !x.bits[30] && (form == Form::Neon || form == Form::NeonIndexed);
        read_sources(x, encoding, 0);
        encoding.execute(x);
        const unsigned written = is_half ? segment_size / 2 : segment_size;
        std::memcpy(destination, x.d.data(), segment_size);
        std::memset(destination + written, 0, length - written);
    } else {
        for (unsigned offset = 0; offset < length; offset += segment_size) {
            if (form >= Form::Predicated) {
                std::memcpy(&x.mask, x.state.vectors.p[x.bits(12, 10)] + offset / 8, sizeof x.mask);
            }
            read_sources(x, encoding, offset);
            encoding.execute(x);
            write_active_lanes(x, destination + offset);
        }
    }
    return 0;
}

} // namespace

const Encoding* find_encoding(Bits bits) {
    const bool is_sve = bits(28, 25) == 0b0010;
    const bool is_advanced_simd = bits(27, 25) == 0b111;
    if (bits[31] || !(is_sve || is_advanced_simd)) {
        return nullptr;
    }
    for (const std::span<const Encoding> table : {integer_encodings, float_encodings, whole_vector_encodings}) {
        for (const Encoding& row : table) {
            if (row.pattern.matches(bits) && lane_size(row.size, bits)) {
                return &row;
            }
        }
    }
    return nullptr;
}

void translate(Emitter& emit, const Encoding& encoding, Bits bits, unsigned length) {
    emit.call(run, {emit.constant(reinterpret_cast<std::uintptr_t>(&encoding)), emit.constant(bits.value()),
                    emit.constant(*lane_size(encoding.size, bits)), emit.constant(length)});
}

} // namespace emucov::aarch64::sve
