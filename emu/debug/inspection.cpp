#include "emu/debug/inspection.hpp"

#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace emucov {
namespace {

/// Large enough for any register that Unicorn's API reads.
using RegisterBytes = std::array<char, 64>;

constexpr std::string_view vec128_type =
    R"(<vector id="v4f" type="ieee_single" count="4"/><vector id="v2d" type="ieee_double" count="2"/>)"
    R"(<vector id="v16i8" type="int8" count="16"/><vector id="v8i16" type="int16" count="8"/>)"
    R"(<vector id="v4i32" type="int32" count="4"/><vector id="v2i64" type="int64" count="2"/>)"
    R"(<union id="vec128"><field name="v4_float" type="v4f"/><field name="v2_double" type="v2d"/>)"
    R"(<field name="v16_int8" type="v16i8"/><field name="v8_int16" type="v8i16"/>)"
    R"(<field name="v4_int32" type="v4i32"/><field name="v2_int64" type="v2i64"/>)"
    R"(<field name="uint128" type="uint128"/></union>)";

} // namespace

RegisterFile::RegisterFile(Machine& machine) : machine_(machine), abi_(machine.target().debug_abi(machine.cpu())) {
    for (const DebugFeature& feature : abi_.features) {
        registers_.insert(registers_.end(), feature.registers.begin(), feature.registers.end());
    }
}

std::string RegisterFile::target_description(bool is_linux) const {
    std::string xml = fmt::format("<target><architecture>{}</architecture><osabi>{}</osabi>", abi_.architecture,
                                  is_linux ? "GNU/Linux" : "none");
    for (const DebugFeature& feature : abi_.features) {
        xml += fmt::format(R"(<feature name="{}">{})", feature.name, vec128_type);
        for (const DebugRegister& each : feature.registers) {
            xml += fmt::format(R"(<reg name="{}" bitsize="{}" type="{}"/>)", each.name, 8 * each.size, each.type);
        }
        xml += "</feature>";
    }
    return xml + "</target>";
}

std::string RegisterFile::read(std::size_t number) const {
    const DebugRegister& wanted = registers_.at(number);
    alignas(std::uint64_t) RegisterBytes bytes{};
    if (wanted.id != 0) {
        machine_.registers().read_into(wanted.id, bytes.data());
    }
    return {&bytes[wanted.offset], wanted.size};
}

std::string RegisterFile::read(std::string_view name) const {
    const auto found = std::ranges::find(registers_, name, &DebugRegister::name);
    return found != registers_.end() ? read(found - registers_.begin()) : "";
}

bool RegisterFile::write(std::size_t number, std::string_view bytes) {
    if (number >= registers_.size() || bytes.size() != registers_[number].size) {
        return false;
    }
    const DebugRegister& changed = registers_[number];
    if (changed.id == 0 || bytes == read(number)) {
        return true;
    }
    if (changed.name == abi_.pc_name) {
        std::uint64_t address = 0;
        bytes.copy(reinterpret_cast<char*>(&address), sizeof address);
        machine_.set_pc(address);
        return true;
    }
    alignas(std::uint64_t) RegisterBytes whole{};
    machine_.registers().read_into(changed.id, whole.data());
    bytes.copy(&whole[changed.offset], bytes.size());
    machine_.registers().write_from(changed.id, whole.data());
    return true;
}

std::string peek(const GuestMemory& memory, std::uint64_t address, std::uint64_t size) {
    std::uint64_t readable = 0;
    while (readable < size && memory.allows(address + readable, 1, may_read)) {
        readable = std::min(memory.region_at(address + readable)->end - address, size);
    }
    if (readable == 0) {
        return {};
    }
    // The kernel makes the copy, so that a page past the end of a mapped file gives an error and not SIGBUS.
    std::string bytes(readable, '\0');
    const iovec destination{bytes.data(), readable};
    const iovec source{memory.host(address), readable};
    bytes.resize(std::max<ssize_t>(process_vm_readv(getpid(), &destination, 1, &source, 1, 0), 0));
    return bytes;
}

bool poke(GuestMemory& memory, std::uint64_t address, std::string_view bytes) {
    if (peek(memory, address, bytes.size()).size() != bytes.size()) {
        return false;
    }
    while (!bytes.empty()) {
        const std::uint64_t page = memory.page_down(address);
        const std::size_t size = std::min<std::uint64_t>(bytes.size(), page + memory.page_size() - address);
        const Permissions permissions = memory.region_at(address)->permissions;
        const bool written = memory.protect(page, memory.page_size(), permissions | may_write) == 0 &&
                             memory.write(address, bytes.data(), size);
        memory.protect(page, memory.page_size(), permissions);
        if (!written) {
            return false;
        }
        address += size;
        bytes.remove_prefix(size);
    }
    return true;
}

} // namespace emucov
