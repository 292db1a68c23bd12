#include "targets/x86_64/masks.hpp"

#include "targets/bits.hpp"
#include "targets/facts.hpp"
#include "targets/x86_64/x87.hpp"
#include "targets/x86_64/xsave.hpp"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>

namespace emucov::x86_64 {
namespace {

using Source = AccessMask::Source;
using Layout = AccessMask::Layout;

constexpr std::uint64_t first_bits(unsigned count) {
    return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

AccessMask make_mask(Source source, Layout layout, ZydisRegister holder, const ZydisDecodedOperand& memory,
                     unsigned element_size, unsigned elements, unsigned lanes) {
    AccessMask mask{};
    mask.source = source;
    mask.layout = layout;
    mask.number = number_of(holder);
    mask.log_element_size = std::countr_zero(element_size);
    mask.elements = elements;
    mask.lanes = lanes;
    mask.stores = is_written(memory) ? 1 : 0;
    return mask;
}

/// The opcodes of gathers and scatters are odd where the indices have 64 bits.
unsigned index_size_of(const Decoded& decoded) {
    return decoded.opcode % 2 != 0 ? 8 : 4;
}

AccessMask indexed_mask(const Decoded& decoded, const ZydisDecodedOperand& memory) {
    const unsigned element_size = memory.size / 8;
    const unsigned lanes = decoded.avx.vector_length / 8 / std::max(element_size, index_size_of(decoded));
    const ZydisDecodedOperand* signs = decoded.operand_encoded_in(ZYDIS_OPERAND_ENCODING_NDSNDD);
    return make_mask(signs != nullptr ? Source::VectorSigns : Source::MaskRegister, Layout::Indexed,
                     signs != nullptr ? signs->reg.value : decoded.avx.mask.reg, memory, element_size, lanes, lanes);
}

/// Shuffles and the like read all of their operand whatever the mask. Intel's exception classes for them end in NF.
bool suppresses_faults(const Decoded& decoded) {
    // Zydis has the wrong class for these.
    if (decoded.name().starts_with("vgf2p8affine") || decoded.mnemonic == ZYDIS_MNEMONIC_VDBPSADBW ||
        decoded.mnemonic == ZYDIS_MNEMONIC_VCVTNE2PS2BF16) {
        return false;
    }
    switch (decoded.meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_E1NF:
    case ZYDIS_EXCEPTION_CLASS_E2NF:
    case ZYDIS_EXCEPTION_CLASS_E3NF:
    case ZYDIS_EXCEPTION_CLASS_E4NF:
    case ZYDIS_EXCEPTION_CLASS_E5NF:
    case ZYDIS_EXCEPTION_CLASS_E6NF:
    case ZYDIS_EXCEPTION_CLASS_E9NF:
    case ZYDIS_EXCEPTION_CLASS_E10NF:
    case ZYDIS_EXCEPTION_CLASS_E11NF:
    case ZYDIS_EXCEPTION_CLASS_E12NP:
        return false;
    default:
        return true;
    }
}

/// The number of elements that a broadcast fills.
unsigned broadcast_lanes(ZydisBroadcastMode mode) {
    constexpr unsigned lanes[] = {0, 2, 4, 8, 16, 32, 64, 4, 8, 16, 8, 16, 16}; // In the order of Zydis's modes.
    return lanes[mode];
}

std::optional<AccessMask> evex_mask(const Decoded& decoded, const ZydisDecodedOperand& memory) {
    const bool is_compressed = decoded.name().find("compress") != std::string_view::npos ||
                               decoded.name().find("expand") != std::string_view::npos;
    const bool has_mask = decoded.avx.mask.reg != ZYDIS_REGISTER_K0 && decoded.avx.mask.reg != ZYDIS_REGISTER_NONE;
    if (!has_mask || (!is_written(memory) && !suppresses_faults(decoded))) {
        return std::nullopt;
    }
    // Zydis describes the elements that are computed with, which in a dot product are smaller than the lanes.
    const ZydisDecodedOperand& destination = decoded.operands().front();
    const bool fills_vector =
        destination.type == ZYDIS_OPERAND_TYPE_REGISTER && vector_size(destination.reg.value) != 0;
    const unsigned limit = fills_vector ? destination.element_count : memory.element_count;
    const bool is_embedded_broadcast = !decoded.avx.broadcast.is_static && decoded.raw.evex.b != 0;
    const unsigned elements = is_embedded_broadcast ? 1 : std::min<unsigned>(memory.element_count, limit);
    return make_mask(Source::MaskRegister, is_compressed ? Layout::Compressed : Layout::Contiguous,
                     decoded.avx.mask.reg, memory, memory.size / 8 / elements, elements,
                     std::max(elements, broadcast_lanes(decoded.avx.broadcast.mode)));
}

std::uint64_t sign_bits(const std::uint8_t* vector, unsigned element_size, unsigned lanes) {
    std::uint64_t bits = 0;
    for (unsigned lane = 0; lane < lanes;
         lane += sizeof(__m128i) >> std::countr_zero(element_size), vector += sizeof(__m128i)) {
        const __m128i part = _mm_loadu_si128(reinterpret_cast<const __m128i*>(vector));
        const std::uint64_t signs = element_size == 1   ? _mm_movemask_epi8(part)
                                    : element_size == 4 ? _mm_movemask_ps(_mm_castsi128_ps(part))
                                                        : _mm_movemask_pd(_mm_castsi128_pd(part));
        bits |= signs << lane;
    }
    return bits & first_bits(lanes);
}

} // namespace

std::optional<AccessMask> access_mask_of(const Decoded& decoded) {
    const ZydisDecodedOperand* memory = decoded.memory_operand();
    if (memory == nullptr) {
        return std::nullopt;
    }
    if (memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
        return indexed_mask(decoded, *memory);
    }
    const auto by_signs = [&](Source source, ZydisOperandEncoding field, unsigned element_size) {
        const unsigned lanes = memory->size / 8 / element_size;
        return make_mask(source, Layout::Contiguous, decoded.operand_encoded_in(field)->reg.value, *memory,
                         element_size, lanes, lanes);
    };
    switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
        return by_signs(Source::VectorSigns, ZYDIS_OPERAND_ENCODING_NDSNDD, 4);
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        return by_signs(Source::VectorSigns, ZYDIS_OPERAND_ENCODING_NDSNDD, 8);
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
        return by_signs(Source::VectorSigns, ZYDIS_OPERAND_ENCODING_MODRM_RM, 1);
    case ZYDIS_MNEMONIC_MASKMOVQ:
        return by_signs(Source::MmxSigns, ZYDIS_OPERAND_ENCODING_MODRM_RM, 1);
    default:
        break;
    }
    if (decoded.name().starts_with("xsave") || decoded.name().starts_with("xrstor")) {
        return AccessMask{.source = decoded.name().starts_with("xsavec") ? Source::Xsavec : Source::Xsave,
                          .stores = decoded.name().starts_with("xsave") ? 1U : 0U};
    }
    return decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ? evex_mask(decoded, *memory) : std::nullopt;
}

std::uint64_t AccessMask::active_elements(State& state) const {
    std::uint64_t active = 0;
    if (source == Source::MaskRegister) {
        active = state.opmask_regs[number] & first_bits(lanes);
    } else if (source == Source::VectorSigns) {
        active = sign_bits(state.xmm_regs[number].data(), element_size(), lanes);
    } else {
        copy_host_x87(state);
        active = sign_bits(state.fpregs[number].bytes.data(), element_size(), lanes);
    }
    if (layout == Layout::Compressed) {
        return first_bits(std::popcount(active));
    }
    for (unsigned half = lanes / 2; half >= elements; half /= 2) {
        active = (active | active >> half) & first_bits(half);
    }
    return active;
}

Accesses AccessMask::accesses(State& state) const {
    if (source == Source::Xsave || source == Source::Xsavec) {
        return emucov::accesses(1, xsave_size(requested_components(state), true));
    }
    const unsigned count = std::popcount(active_elements(state));
    if (layout == Layout::Indexed) {
        return emucov::accesses(count, element_size());
    }
    return count == 0 ? Accesses{} : emucov::accesses(1, count * element_size());
}

IndexedAccess::IndexedAccess(const Decoded& decoded)
    : mask(*access_mask_of(decoded)),
      data(number_of(decoded.operand_encoded_in(ZYDIS_OPERAND_ENCODING_MODRM_REG)->reg.value)),
      indices(number_of(decoded.memory_operand()->mem.index)), index_size(index_size_of(decoded)),
      scale(decoded.memory_operand()->mem.scale), short_addresses(decoded.address_width == 32) {}

void IndexedAccess::run(Cpu& cpu, std::uint64_t base, std::uint64_t segment_base) const {
    State& state = state_of(cpu);
    const unsigned size = mask.element_size();
    const bool has_mask_register = mask.source == Source::MaskRegister;
    const std::uint64_t active = mask.active_elements(state);
    for (unsigned lane = 0; lane < mask.lanes; ++lane) {
        if ((active >> lane & 1) == 0) {
            continue;
        }
        std::uint64_t index = 0;
        std::memcpy(&index, &state.xmm_regs[indices][lane * index_size], index_size);
        const std::uint64_t offset = base + (index_size == 4 ? sign_extend(index, 32) : index) * scale;
        const std::uint64_t address = segment_base + (short_addresses ? offset & first_bits(32) : offset);
        const std::span element = std::span(state.xmm_regs[data]).subspan(lane * size, size);
        mask.stores != 0 ? cpu.store(address, element) : cpu.load(address, element);
        if (has_mask_register) {
            state.opmask_regs[mask.number] &= ~(std::uint64_t{1} << lane);
        } else {
            std::fill_n(&state.xmm_regs[mask.number][lane * size], size, 0);
        }
    }
    if (has_mask_register) {
        state.opmask_regs[mask.number] = 0;
    } else {
        state.xmm_regs[mask.number] = {};
    }
    if (mask.stores == 0) {
        std::ranges::fill(std::span(state.xmm_regs[data]).subspan(mask.lanes * size), 0);
    }
}

} // namespace emucov::x86_64
