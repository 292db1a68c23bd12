#include "emu/baremetal/core.hpp"

#include "emu/baremetal/cortex_m/cortex_m.hpp"
#include "loader/vector_table.hpp"
#include "targets/bare_metal_abi.hpp"

#include <array>

namespace emucov {
namespace {

/// A core whose exceptions are not modelled. It starts at the ELF file's entry point, and any trap ends the run.
class CoreWithoutExceptions final : public Core {
public:
    explicit CoreWithoutExceptions(const CoreParts& parts)
        : machine_(parts.machine), entry_(parts.image.entry()), stack_top_(parts.layout.ram.stack_base) {
        if (!parts.board.interrupts.empty()) {
            fail("{}: [[interrupt]] needs a Cortex-M, and this is a {}", parts.board.interrupts.front().origin,
                 machine_.cpu().name);
        }
    }

    void reset() override {
        machine_.set_sp(stack_top_);
        machine_.branch_to(entry_);
    }

    std::optional<Outcome> handle(const Stop& stop) override {
        if (stop.reason == Stop::Reason::SystemCall) {
            fail("cannot emulate the supervisor call at {}: only a Cortex-M takes exceptions. If this is a Linux "
                 "program, say so with --world linux\n{}",
                 machine_.diagnostics().describe(stop.instruction), machine_.diagnostics().backtrace(stop.instruction));
        }
        return crash(machine_, fault_at(machine_, "fault", cause_of(machine_, stop), stop.instruction), "",
                     stop.instruction);
    }

private:
    Machine& machine_;
    std::uint64_t entry_;
    std::uint64_t stack_top_;
};

std::optional<std::uint32_t> no_vector_table(const ElfFile& /*image*/) {
    return std::nullopt;
}

template <typename Kind>
std::unique_ptr<Core> make(const CoreParts& parts) {
    return std::make_unique<Kind>(parts);
}

/// One row for each `ExceptionModel`, in its order.
constexpr auto families = std::to_array<CoreFamily>({
    {no_vector_table, make<CoreWithoutExceptions>},
    {find_vector_table, make<CortexM>},
});

} // namespace

const CoreFamily& core_family(const Machine& machine) {
    return families.at(static_cast<std::size_t>(machine.target().bare_metal_abi->exception_model(machine.cpu())));
}

} // namespace emucov
