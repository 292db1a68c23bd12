#pragma once

#include "report/model.hpp"
#include "report/model/disassembler.hpp"

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace emucov {

std::string_view describe(InstructionClass kind);

/// What kinds of instruction some code has and ran. Both lists add up to its Ir: stubs that were charged to it
/// are a row of their own.
struct Mix {
    struct Row {
        std::string_view name;      ///< It lives as long as the MixCounter.
        std::uint64_t executed = 0; ///< Ir.
        std::uint64_t present = 0;  ///< DIr.
    };
    struct Traffic {
        std::uint64_t reads = 0;
        std::uint64_t writes = 0;
    };

    std::vector<Row> classes; ///< Most executed first.
    std::vector<Row> mnemonics;
    std::map<std::uint64_t, Traffic> access_sizes; ///< By bytes. A static model counts each instruction once.
    Cost cost;
    std::uint64_t present = 0;
};

/// Counts mixes, and disassembles each instruction only once for all of them.
class MixCounter {
public:
    explicit MixCounter(const Model& model);

    Mix of(std::span<const InstructionRef> instructions);
    Mix of(const Routine& routine);
    /// Of the routines that are reported.
    Mix of_program();

    std::string_view mnemonic(InstructionRef ref);

private:
    const Model& model_;
    Disassembler disassembler_;
    std::unordered_set<std::string> names_;
    std::vector<std::vector<const std::string*>> mnemonics_; ///< By binary and instruction; null until asked for.
};

/// Adds a routine's instructions to a list.
void list_instructions(const Routine& routine, std::vector<InstructionRef>& list);

} // namespace emucov
