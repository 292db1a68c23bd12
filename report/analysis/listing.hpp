#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace emucov {

// What the instruction views of `annotate` and the HTML report share.

/// A line's instructions, divided by routine.
std::vector<std::span<const InstructionRef>> copies_of(const Model& model, const Line& line);

/// Tells the copies of a line apart: the routine's name, with the binary and architecture where those vary.
class CopyNamer {
public:
    explicit CopyNamer(const Model& model);

    [[nodiscard]] std::string name(InstructionRef ref) const;
    [[nodiscard]] bool several_architectures() const { return several_architectures_; }

private:
    const Model& model_;
    bool several_binaries_ = false;
    bool several_architectures_ = false;
};

/// What an instruction decided or called, as in "taken 3, not taken 0".
struct Remark {
    std::string text;
    bool outcome_missed = false; ///< It ran, and one of the ways that it could go never came up.
};

/// Makes the remarks on the instructions of one line.
class Remarks {
public:
    /// `line` may be null. Its machine branches say which targets of a jump table were never taken.
    Remarks(const Model& model, const Line* line);

    [[nodiscard]] Remark on(InstructionRef ref) const;

private:
    const Model& model_;
    std::map<InstructionRef, const Branch*> tables_;
};

} // namespace emucov
