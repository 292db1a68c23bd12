// x86 instructions that Unicorn computes wrongly.

#include "emu/unicorn/replacements.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>

namespace emucov {
namespace {

using Vector = std::array<std::uint8_t, 16>;

/// The start of QEMU's CPUX86State.
struct X86State {
    std::uint64_t rax;
    std::uint64_t rcx;
    std::uint64_t rdx;
    std::uint64_t unused_registers[16];
    std::uint64_t flags; ///< `cc_src`, where a helper leaves the arithmetic flags.
    std::uint8_t unused_system[444];
    std::uint32_t x87_top;
    std::uint16_t x87_status;
    std::uint16_t x87_control;
    bool x87_empty[8];
    alignas(16) Vector x87_registers[8];
    std::uint8_t unused_x87[56];
    FloatStatus sse_status;
    std::uint8_t unused_modes[10];
    Vector xmm0;
};
static_assert(offsetof(X86State, flags) == 0x98 && offsetof(X86State, x87_top) == 0x25c &&
              offsetof(X86State, xmm0) == 0x338);

/// What `fnsave` writes.
struct X87Image {
    std::uint32_t control;
    std::uint32_t status;
    std::uint32_t tags;
    std::uint32_t unused_pointers[4];
    std::uint8_t stack[8][10];
};

/// Unicorn works out remainders and transcendental functions in doubles. The host has the real instructions.
template <typename Instruction>
void run_on_host_x87(X86State& cpu, Instruction instruction) {
    constexpr unsigned all_masked = 0x3f;
    constexpr unsigned top_shift = 11;
    constexpr unsigned top_bits = 7U << top_shift;
    constexpr unsigned empty = 3;
    X87Image image{cpu.x87_control | all_masked, (cpu.x87_status & ~top_bits) | cpu.x87_top << top_shift};
    for (unsigned index = 0; index < 8; ++index) {
        image.tags |= (cpu.x87_empty[index] ? empty : 0) << 2 * index;
        std::memcpy(image.stack[index], &cpu.x87_registers[(cpu.x87_top + index) % 8], sizeof image.stack[index]);
    }
    instruction(image);
    cpu.x87_top = (image.status & top_bits) >> top_shift;
    cpu.x87_status = image.status & ~top_bits;
    for (unsigned index = 0; index < 8; ++index) {
        cpu.x87_empty[index] = (image.tags >> 2 * index & empty) == empty;
        std::memcpy(&cpu.x87_registers[(cpu.x87_top + index) % 8], image.stack[index], sizeof image.stack[index]);
    }
}

/// SSE4.2's string comparisons, as Intel's manual defines them. Unicorn misses a match that the operand's end cuts
/// short.
class StringComparison {
public:
    StringComparison(X86State& cpu, const Vector& needle, const Vector& haystack, unsigned control, bool has_lengths)
        : cpu_(cpu), control_(control), count_(has_words() ? 8 : 16), needle_(read(needle, has_lengths, cpu.rax)),
          haystack_(read(haystack, has_lengths, cpu.rdx)) {
        constexpr unsigned negates = 0x10;
        constexpr unsigned only_within_length = 0x20;
        for (unsigned index = 0; index < count_; ++index) {
            const bool flips =
                (control & negates) != 0 && ((control & only_within_length) == 0 || index < haystack_.length);
            result_ |= (matches_at(index) != flips ? 1U : 0U) << index;
        }
        enum Flag : unsigned { Carry = 0x1, Zero = 0x40, Sign = 0x80, Overflow = 0x800 };
        cpu.flags = (result_ != 0 ? Carry : 0U) | (haystack_.length < count_ ? Zero : 0U) |
                    (needle_.length < count_ ? Sign : 0U) | (result_ % 2 != 0 ? Overflow : 0U);
    }

    void give_index() const {
        const unsigned index = (control_ & other_form) != 0 ? std::bit_width(result_) - 1 : std::countr_zero(result_);
        cpu_.rcx = result_ != 0 ? index : count_;
    }

    void give_mask() const {
        cpu_.xmm0 = {static_cast<std::uint8_t>(result_), static_cast<std::uint8_t>(result_ >> 8)};
        for (unsigned byte = 0; (control_ & other_form) != 0 && byte < cpu_.xmm0.size(); ++byte) {
            cpu_.xmm0[byte] = (result_ >> (has_words() ? byte / 2 : byte) & 1) != 0 ? 0xff : 0;
        }
    }

private:
    static constexpr unsigned other_form = 0x40; ///< The last index, or a mask of whole elements.

    struct String {
        std::array<int, 16> elements{};
        unsigned length = 0;
    };

    [[nodiscard]] bool has_words() const { return (control_ & 1) != 0; }

    [[nodiscard]] String read(const Vector& bytes, bool has_length, std::uint64_t given) const {
        const unsigned sign = (control_ & 2) != 0 ? (has_words() ? 0x8000 : 0x80) : 0;
        String string;
        for (unsigned index = 0; index < count_; ++index) {
            const unsigned value = has_words() ? bytes[2 * index] | bytes[2 * index + 1] << 8 : bytes[index];
            string.elements[index] = static_cast<int>((value ^ sign) - sign);
        }
        // QEMU puts REX.W above the control byte.
        const std::int64_t length =
            control_ >> 8 != 0 ? static_cast<std::int64_t>(given) : static_cast<std::int32_t>(given);
        string.length = has_length ? std::abs(std::clamp<std::int64_t>(length, -std::int64_t{count_}, count_))
                                   : std::find(string.elements.begin(), string.elements.begin() + count_, 0) -
                                         string.elements.begin();
        return string;
    }

    [[nodiscard]] bool matches_at(unsigned place) const {
        enum Kind : unsigned { AnyOf, Ranges, Each, Substring };
        const auto& [needle, needle_length] = needle_;
        const auto& [haystack, length] = haystack_;
        const unsigned kind = control_ >> 2 & 3;
        if (kind == Each) {
            return place < std::min(length, needle_length) ? needle[place] == haystack[place]
                                                           : place >= std::max(length, needle_length);
        }
        if (kind == Substring) {
            const unsigned compared = std::min(needle_length, count_ - place);
            return compared == 0 || (place + compared <= length &&
                                     std::equal(needle.begin(), needle.begin() + compared, haystack.begin() + place));
        }
        const unsigned step = kind == Ranges ? 2 : 1;
        for (unsigned index = 0; place < length && index + step <= needle_length; index += step) {
            if (needle[index] <= haystack[place] && haystack[place] <= needle[index + step - 1]) {
                return true;
            }
        }
        return false;
    }

    X86State& cpu_;
    unsigned control_;
    unsigned count_;
    String needle_;
    String haystack_;
    unsigned result_ = 0;
};

/// Unicorn adds the products one after another to +0, where x86 adds them in pairs.
template <typename Bits>
void dot_product(X86State& cpu, Vector& left, const Vector& right, unsigned mask,
                 Bits (*multiply)(Bits, Bits, FloatStatus*), Bits (*add)(Bits, Bits, FloatStatus*)) {
    using Lanes = std::array<Bits, sizeof(Vector) / sizeof(Bits)>;
    auto lanes = std::bit_cast<Lanes>(left);
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
        const bool counts = (mask >> (4 + lane) & 1) != 0;
        lanes[lane] = counts ? multiply(lanes[lane], std::bit_cast<Lanes>(right)[lane], &cpu.sse_status) : 0;
    }
    for (std::size_t step = 1; step < lanes.size(); step *= 2) {
        for (std::size_t lane = 0; lane < lanes.size(); lane += 2 * step) {
            lanes[lane] = add(lanes[lane], lanes[lane + step], &cpu.sse_status);
        }
    }
    const Bits sum = lanes[0];
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
        lanes[lane] = (mask >> lane & 1) != 0 ? sum : 0;
    }
    left = std::bit_cast<Vector>(lanes);
}

} // namespace

#define EMUCOV_ADD_IN_PAIRS(name, bits)                                                                                \
    void helper_##name##_xmm_x86_64(X86State* cpu, Vector* left, const Vector* right, unsigned mask) {                 \
        static const Original multiply("float" #bits "_mul_x86_64");                                                   \
        static const Original add("float" #bits "_add_x86_64");                                                        \
        dot_product<std::uint##bits##_t>(*cpu, *left, *right, mask, multiply, add);                                    \
    }

// `fnsave` leaves the host's x87 as the ABI wants it.
#define EMUCOV_RUN_ON_HOST(name)                                                                                       \
    void helper_##name##_x86_64(X86State* cpu) {                                                                       \
        run_on_host_x87(*cpu, [](X87Image& image) { asm("frstor %0\n" #name "\nfnsave %0" : "+m"(image)); });          \
    }

#define EMUCOV_COMPARE_STRINGS(name, has_lengths, give)                                                                \
    void helper_##name##_xmm_x86_64(X86State* cpu, Vector* needle, Vector* haystack, unsigned control) {               \
        StringComparison(*cpu, *needle, *haystack, control, has_lengths).give();                                       \
    }

// A horizontal sum of a register with itself reads what it has just overwritten.
#define EMUCOV_COPY_SOURCE(name, size)                                                                                 \
    void name(X86State* cpu, Vector* result, const void* source) {                                                     \
        static decltype(name)* const own = Original(#name);                                                            \
        alignas(16) Vector copy{};                                                                                     \
        std::memcpy(copy.data(), source, size);                                                                        \
        own(cpu, result, &copy);                                                                                       \
    }
#define EMUCOV_SUM_APART(name)                                                                                         \
    EMUCOV_COPY_SOURCE(helper_##name##_mmx_x86_64, 8)                                                                  \
    EMUCOV_COPY_SOURCE(helper_##name##_xmm_x86_64, 16)

// clang-format off
extern "C" {

EMUCOV_RUN_ON_HOST(f2xm1)
EMUCOV_RUN_ON_HOST(fcos)
EMUCOV_RUN_ON_HOST(fpatan)
EMUCOV_RUN_ON_HOST(fprem)
EMUCOV_RUN_ON_HOST(fprem1)
EMUCOV_RUN_ON_HOST(fptan)
EMUCOV_RUN_ON_HOST(fscale)
EMUCOV_RUN_ON_HOST(fsin)
EMUCOV_RUN_ON_HOST(fsincos)
EMUCOV_RUN_ON_HOST(fxtract)
EMUCOV_RUN_ON_HOST(fyl2x)
EMUCOV_RUN_ON_HOST(fyl2xp1)

EMUCOV_COMPARE_STRINGS(pcmpestri, true, give_index)
EMUCOV_COMPARE_STRINGS(pcmpestrm, true, give_mask)
EMUCOV_COMPARE_STRINGS(pcmpistri, false, give_index)
EMUCOV_COMPARE_STRINGS(pcmpistrm, false, give_mask)

EMUCOV_ADD_IN_PAIRS(dppd, 64)
EMUCOV_ADD_IN_PAIRS(dpps, 32)

EMUCOV_SUM_APART(phaddd)
EMUCOV_SUM_APART(phaddsw)
EMUCOV_SUM_APART(phaddw)
EMUCOV_SUM_APART(phsubd)
EMUCOV_SUM_APART(phsubsw)
EMUCOV_SUM_APART(phsubw)

} // extern "C"
// clang-format on

} // namespace emucov
