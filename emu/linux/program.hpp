#pragma once

#include "emu/linux/run.hpp"
#include "emu/linux/sysroot.hpp"
#include "loader/elf_file.hpp"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace emucov::kernel {

class AddressSpace;
class Clock;

/// A program that `execve` has found and checked, with its interpreter, arguments and environment.
struct Program {
    /// Throws an Error if it needs an interpreter that is missing or unfit.
    Program(std::shared_ptr<const ElfFile> program_file, const LinuxOptions& options);

    std::shared_ptr<const ElfFile> file;
    std::shared_ptr<const ElfFile> interpreter; ///< Null for a static program.
    Sysroot sysroot;
    std::string real_path;  ///< What /proc/self/exe points to.
    std::string given_path; ///< As it was named to `execve`.
    std::vector<std::string> arguments;
    std::vector<std::string> environment;
    /// Whether it is a shell or the like, which is emulated only so that the programs that it starts can be followed.
    bool is_launcher = false;
};

/// Maps the program, fills its stack and points the machine at its entry. Returns the auxiliary vector as
/// /proc/self/auxv holds it.
std::string start_program(const Program& program, Machine& machine, AddressSpace& space, Clock& clock);

} // namespace emucov::kernel
