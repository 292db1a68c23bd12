#include "tests/firmware/common.hpp"

#include "loader/elf_file.hpp"
#include "support/error.hpp"

namespace emucov::test {
namespace {

const std::string headers = "#include \"cortex_m.h\"\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n";

} // namespace

SourceFile guest_file(const std::string& name) {
    return repository_file("tests/firmware/guests/" + name);
}

Guest semihosted(const std::string& source, const Arguments& flags, const Toolchain& toolchain) {
    return build_firmware(toolchain, {{"main.c", headers + source}}, Arguments{"-O1"} + flags);
}

Guest standalone(const std::string& source, const Arguments& flags, const Toolchain& toolchain) {
    return build_firmware(toolchain, {{"main.c", headers + source}}, Arguments{"-O1"} + flags,
                          {.flash = 0x08000000, .semihosting = false});
}

std::string place_of(const std::string& source, const std::string& marker) {
    return fmt::format("main.c:{}", line_of(headers + source, marker));
}

Arguments board(const std::string& text) {
    return {"--board", write_scratch("board.toml", text)};
}

std::uint64_t address_of(const Guest& guest, std::string_view symbol) {
    const auto file = ElfFile::open(guest.program);
    const Symbol* found = file->find_symbol(symbol);
    if (found == nullptr) {
        fail("{} has no symbol {}", guest.program.string(), symbol);
    }
    return found->address;
}

} // namespace emucov::test
