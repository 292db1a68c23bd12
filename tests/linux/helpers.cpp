#include "tests/linux/helpers.hpp"

#include "loader/elf_file.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace emucov::test {
namespace {

const Symbol& symbol_named(const ElfFile& file, const std::string& name) {
    const Symbol* symbol = file.find_symbol(name);
    if (symbol == nullptr) {
        fail("{} has no symbol {}", file.path().string(), name);
    }
    return *symbol;
}

} // namespace

Toolchain soft_float() {
    return {"soft_float", "arm-linux-gnueabi-", {}, {"qemu-arm", "-L", "/usr/arm-linux-gnueabi"}};
}

Toolchain time64() {
    return {"time64", "arm-linux-gnueabihf-", {"-static", "-D_TIME_BITS=64", "-D_FILE_OFFSET_BITS=64"}, {"qemu-arm"}};
}

Toolchain musl() {
    return {"musl", "musl-", {}, {"qemu-x86_64"}};
}

SourceFile guest_source(const std::string& name) {
    return repository_file("tests/linux/guests/" + name);
}

LineCounts::LineCounts(const std::filesystem::path& profiles, SourceFile source) : source_(std::move(source)) {
    const std::filesystem::path path = scratch() / "lines.info";
    output_of({emucov_path(), "report", profiles, "--lcov", path, "--include", "*/" + source_.name});
    records_ = read_file(path);
}

std::vector<std::uint64_t> LineCounts::numbers(const std::string& kind, const std::string& marker) const {
    const std::string prefix = fmt::format("{}:{},", kind, line_of(source_.text, marker));
    std::vector<std::uint64_t> found;
    for (const std::string_view record : split(records_, '\n')) {
        if (record.starts_with(prefix)) {
            found.push_back(std::strtoull(std::string(split(record, ',').back()).c_str(), nullptr, 10));
        }
    }
    std::ranges::sort(found);
    return found;
}

std::uint64_t LineCounts::count(const std::string& marker) const {
    const std::vector<std::uint64_t> found = numbers("DA", marker);
    if (found.size() != 1) {
        fail("the line of '{}' has {} counts", marker, found.size());
    }
    return found.front();
}

std::vector<std::uint64_t> LineCounts::outcomes(const std::string& marker) const {
    return numbers("BRDA", marker);
}

CallsInto calls_into(const Recording& recording, const std::string& function) {
    const auto file = ElfFile::open(recording.program);
    const Location entry{static_cast<std::uint32_t>(&recording.module() - recording.profile.modules.data()),
                         symbol_named(*file, function).address};
    CallsInto sum;
    for (const Call& call : recording.profile.calls) {
        if (call.callee == entry) {
            sum.count += call.count;
            sum.as_root += call.site ? 0 : call.count;
            sum.inclusive += call.inclusive.instructions;
        }
    }
    return sum;
}

std::uint64_t own_cost(const Recording& recording, const std::string& function) {
    const auto file = ElfFile::open(recording.program);
    const Symbol& symbol = symbol_named(*file, function);
    std::uint64_t sum = 0;
    for (const InstructionCount& instruction : recording.module().instructions) {
        sum += instruction.address - symbol.address < symbol.size ? instruction.count : 0;
    }
    return sum;
}

} // namespace emucov::test
