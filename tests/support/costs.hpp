#pragma once

#include "loader/elf_file.hpp"
#include "tests/support/recording.hpp"

#include <string_view>

namespace emucov::test {

inline std::uint64_t total_instructions(const Profile& profile) {
    std::uint64_t total = 0;
    for (const Module& module : profile.modules) {
        for (const InstructionCount& instruction : module.instructions) {
            total += instruction.count;
        }
    }
    return total;
}

/// What a recording says of the functions of its program.
class Costs {
public:
    explicit Costs(const Recording& run) : run_(run), file_(ElfFile::open(run.program)) {}

    [[nodiscard]] std::uint64_t self(std::string_view name) const {
        std::uint64_t total = 0;
        for (const InstructionCount& instruction : run_.module().instructions) {
            const Symbol* function = file_->function_at(instruction.address);
            total += function != nullptr && function->name == name ? instruction.count : 0;
        }
        return total;
    }

    [[nodiscard]] std::uint64_t calls(std::string_view name) const { return arcs_into(name).count; }
    [[nodiscard]] std::uint64_t inclusive(std::string_view name) const {
        return arcs_into(name).inclusive.instructions;
    }

    [[nodiscard]] std::uint64_t of_roots() const {
        std::uint64_t total = 0;
        for (const Call& call : run_.profile.calls) {
            total += call.site ? 0 : call.inclusive.instructions;
        }
        return total;
    }

private:
    [[nodiscard]] Call arcs_into(std::string_view name) const {
        const Symbol* function = file_->find_symbol(name);
        Call sum;
        for (const Call& call : run_.profile.calls) {
            if (function != nullptr && call.callee.address == function->address &&
                run_.profile.modules[call.callee.module].hash == file_->hash()) {
                sum.count += call.count;
                sum.inclusive += call.inclusive;
            }
        }
        return sum;
    }

    const Recording& run_;
    std::shared_ptr<const ElfFile> file_;
};

} // namespace emucov::test
