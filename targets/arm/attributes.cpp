#include "targets/arm/attributes.hpp"

#include "targets/bits.hpp"

#include <algorithm>

namespace emucov {
namespace {

constexpr std::uint8_t format_version = 'A';
constexpr std::size_t length_size = 4;

enum Tag : std::uint8_t {
    File = 1,
    CpuRawName = 4,
    CpuName = 5,
    CpuArchitecture = 6,
    CpuProfile = 7,
    FloatArchitecture = 10,
    HardFloatUse = 27,
    Compatibility = 32,
};

/// Past the end of its bytes it reads zeros, so that a damaged section needs no special handling.
class Reader {
public:
    explicit Reader(Bytes bytes) : left_(bytes) {}

    [[nodiscard]] bool done() const { return left_.empty(); }

    std::uint8_t byte() { return done() ? 0 : take(1).front(); }

    std::uint64_t uleb128() {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const Bits next(byte());
            value |= std::uint64_t{next(6, 0)} << shift;
            if (!next[7]) {
                break;
            }
        }
        return value;
    }

    std::string text() {
        const Bytes letters = take(std::ranges::find(left_, 0) - left_.begin());
        byte();
        return {letters.begin(), letters.end()};
    }

    /// A part that starts with its length, which counts itself and `header_size` bytes before it.
    Reader part(std::size_t header_size) {
        const Bytes field = take(length_size);
        const std::size_t length = little_endian(field, field.size());
        return Reader(take(length - std::min(length, header_size + length_size)));
    }

private:
    Bytes take(std::size_t size) {
        const Bytes taken = left_.first(std::min(size, left_.size()));
        left_ = left_.subspan(taken.size());
        return taken;
    }

    Bytes left_;
};

void read_file_attributes(Reader reader, ArmAttributes& attributes) {
    while (!reader.done()) {
        const std::uint64_t tag = reader.uleb128();
        const bool is_text = tag == CpuRawName || tag == CpuName || (tag > Compatibility && tag % 2 == 1);
        const std::uint64_t number = is_text ? 0 : reader.uleb128();
        const std::string text = is_text || tag == Compatibility ? reader.text() : "";
        if (tag == CpuName) {
            attributes.cpu_name = text;
        } else if (tag == CpuArchitecture) {
            attributes.architecture = number;
        } else if (tag == CpuProfile) {
            attributes.profile = number;
        } else if (tag == FloatArchitecture) {
            attributes.float_architecture = number;
        } else if (tag == HardFloatUse) {
            attributes.float_use = number;
        }
    }
}

} // namespace

ArmAttributes read_arm_attributes(Bytes section) {
    ArmAttributes attributes;
    Reader reader(section);
    if (reader.byte() != format_version) {
        return attributes;
    }
    while (!reader.done()) {
        Reader vendor = reader.part(0);
        if (vendor.text() != "aeabi") {
            continue;
        }
        while (!vendor.done()) {
            const std::uint8_t scope = vendor.byte();
            const Reader list = vendor.part(sizeof scope);
            if (scope == File) {
                read_file_attributes(list, attributes);
            }
        }
    }
    return attributes;
}

} // namespace emucov
