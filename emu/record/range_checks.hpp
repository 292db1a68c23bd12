#pragma once

// An optimiser turns many a `switch` into a range check and a look-up in a table of results, or in a bit mask:
//
//     cmp  r0, #40
//     bhi  default
//     ldr  r0, [r3, r0, lsl #2]
//
// All cases then run the same instructions, and no count tells which were chosen. So the recorder keeps a histogram of
// the register at each such check: a comparison with a small constant whose flags are then tested as unsigned. The
// probe is inline, and has no branch.

#include "emu/engine/engine.hpp"
#include "emu/record/block.hpp"
#include "profile/profile.hpp"
#include "targets/decoder.hpp"

#include <map>
#include <tuple>
#include <vector>

namespace emucov {

class RangeChecks {
public:
    /// Each check adds `*increment` to its histogram, or 1 if that is null.
    RangeChecks(Engine& engine, Decoder& decoder, const std::uint64_t* increment)
        : engine_(engine), decoder_(decoder), increment_(increment) {}

    /// Adds the probe if the instruction is a range check. `code` starts with it, and holds what follows it too.
    void instrument(const Block& block, const Instruction& instruction, Bytes code);
    /// Appends the histograms to the profile's modules, which must still be numbered as in the CodeMap.
    void add_to(Profile& profile) const;
    void forget_counts();

private:
    [[nodiscard]] bool is_tested_as_unsigned(const Instruction& comparison, Bytes code) const;

    Engine& engine_;
    Decoder& decoder_;
    const std::uint64_t* increment_;
    /// By module, link-time address and constant. The last count of each is for all values above the constant.
    std::map<std::tuple<std::uint32_t, std::uint64_t, std::uint32_t>, std::vector<std::uint64_t>> histograms_;
};

} // namespace emucov
