#include "targets/target.hpp"

#include "support/error.hpp"
#include "support/text.hpp"
#include "targets/aarch64/target.hpp"
#include "targets/arm/target.hpp"
#include "targets/x86_64/target.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

namespace emucov {
namespace {

constexpr std::array targets{&arm_target, &aarch64_target, &x86_64_target};

bool same_letter(unsigned char left, unsigned char right) {
    return std::tolower(left) == std::tolower(right);
}

} // namespace

const CpuModel& Target::default_cpu(Bytes attributes) const {
    return choose_cpu != nullptr ? find_cpu(choose_cpu(attributes)) : cpus.front();
}

const CpuModel& Target::find_cpu(std::string_view cpu_name) const {
    // Toolchain files written for QEMU append properties that make it faster, as in "max,pauth=off".
    const std::vector<std::string_view> parts = split(cpu_name, ',');
    for (const std::string_view property : std::span(parts).subspan(1)) {
        constexpr std::string_view always_so[] = {"sve=off", "sme=off", "pauth=off", "pauth-impdef=on", "pauth-impdef"};
        if (std::ranges::count(always_so, property) == 0) {
            fail("cannot give a CPU the property '{}'", property);
        }
    }
    cpu_name = parts.front();
    // QEMU writes "Nehalem" where compilers write "nehalem".
    const auto found = std::ranges::find_if(
        cpus, [&](const CpuModel& cpu) { return std::ranges::equal(cpu.name, cpu_name, same_letter); });
    if (found != cpus.end()) {
        return *found;
    }
    std::string known;
    for (const CpuModel& cpu : cpus) {
        known += fmt::format("{}{}", known.empty() ? "" : ", ", cpu.name);
    }
    fail("cannot emulate the CPU '{}'; the CPUs for {} are {}", cpu_name, name, known);
}

std::span<const Target* const> all_targets() {
    return targets;
}

std::string all_target_titles() {
    std::string titles;
    for (const Target* target : targets) {
        titles += titles.empty() ? "" : target == targets.back() ? " and " : ", ";
        titles += target->title;
    }
    return titles;
}

const Target* find_target(std::uint16_t elf_machine) {
    const auto* const found = std::ranges::find(targets, elf_machine, &Target::elf_machine);
    return found != targets.end() ? *found : nullptr;
}

const Target& target_for_machine(std::uint16_t elf_machine) {
    const Target* target = find_target(elf_machine);
    if (target == nullptr) {
        fail(Status::NotLoadable, "ELF machine {} is none of {}", elf_machine, all_target_titles());
    }
    return *target;
}

const Target& target_named(std::string_view name) {
    const auto* const found = std::ranges::find(targets, name, &Target::name);
    if (found == targets.end()) {
        fail("unknown architecture '{}'", name);
    }
    return **found;
}

} // namespace emucov
