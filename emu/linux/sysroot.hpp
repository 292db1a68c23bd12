#pragma once

#include "emu/linux/run.hpp"
#include "loader/elf_file.hpp"

#include <string>

namespace emucov::kernel {

/// Whether the host's CPU runs this architecture's programs itself.
bool is_native(const Target& target);

/// A folder that is laid over the host's root: an absolute path that exists in it means the file there.
class Sysroot {
public:
    Sysroot() = default;

    /// The first of `-L`, $QEMU_LD_PREFIX and Debian's cross folder that holds the program's interpreter, or else
    /// none if the host does. Throws an Error that names the interpreter if nothing has it.
    static Sysroot choose(const ElfFile& program, const LinuxOptions& options);

    /// The host's path for one of the guest's.
    [[nodiscard]] std::string resolve(const std::string& path, bool follow_links = true) const;

private:
    explicit Sysroot(const std::filesystem::path& folder);

    std::string folder_; ///< Absolute, without a final slash. Empty for none.
};

} // namespace emucov::kernel
