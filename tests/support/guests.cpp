#include "tests/support/guests.hpp"

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

namespace emucov::test {
namespace {

/// Keeps two test processes from building one guest at once.
class FolderLock {
public:
    explicit FolderLock(const std::filesystem::path& folder) : descriptor_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
        flock(descriptor_, LOCK_EX);
    }
    FolderLock(const FolderLock&) = delete;
    FolderLock& operator=(const FolderLock&) = delete;
    ~FolderLock() { close(descriptor_); }

private:
    int descriptor_;
};

bool is_cpp(const SourceFile& file) {
    return file.name.ends_with(".cpp") || file.name.ends_with(".cc");
}

bool is_compiled(const SourceFile& file) {
    return is_cpp(file) || file.name.ends_with(".c") || file.name.ends_with(".s") || file.name.ends_with(".S");
}

} // namespace

std::ostream& operator<<(std::ostream& stream, const Toolchain& toolchain) {
    return stream << toolchain.name;
}

Toolchain aarch64() {
    return {"aarch64", "aarch64-linux-gnu-", {}, {"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"}};
}

Toolchain thumb() {
    return {"thumb", "arm-linux-gnueabihf-", {"-mthumb"}, {"qemu-arm", "-L", "/usr/arm-linux-gnueabihf"}};
}

Toolchain a32() {
    return {"a32", "arm-linux-gnueabihf-", {"-marm"}, {"qemu-arm", "-L", "/usr/arm-linux-gnueabihf"}};
}

Toolchain x86_64() {
    return {"x86_64", "x86_64-linux-gnu-", {}, {"qemu-x86_64", "-cpu", "Nehalem"}};
}

std::vector<Toolchain> linux_toolchains() {
    return {aarch64(), thumb(), a32(), x86_64()};
}

Toolchain cortex_m(const std::string& core) {
    std::string name = core;
    std::ranges::replace(name, '-', '_');
    return {name, "arm-none-eabi-", {"-mcpu=" + core, "-mthumb"}, {}};
}

Guest build_guest(const Toolchain& toolchain, const std::vector<SourceFile>& sources, const Arguments& flags) {
    const std::string compiler = toolchain.prefix + (std::ranges::any_of(sources, is_cpp) ? "g++" : "gcc");
    Arguments command = Arguments{compiler, "-g", "-o", "guest.partial"} + toolchain.flags;
    std::string inputs;
    for (const SourceFile& file : sources) {
        inputs += file.name + '\0' + file.text + '\0';
        if (is_compiled(file)) {
            command.push_back(file.name);
        }
    }
    command = command + flags;
    inputs += testing::PrintToString(command);

    const auto directory =
        cache_directory() / content_hash({reinterpret_cast<const std::uint8_t*>(inputs.data()), inputs.size()});
    std::filesystem::create_directories(directory);
    const FolderLock lock(directory);
    Guest guest{directory / "guest", directory};
    if (!std::filesystem::exists(guest.program)) {
        for (const SourceFile& file : sources) {
            std::filesystem::create_directories((directory / file.name).parent_path());
            write_file(directory / file.name, file.text);
        }
        output_of(command, {.directory = directory});
        std::filesystem::rename(directory / "guest.partial", guest.program);
    }
    return guest;
}

Guest build_c(const Toolchain& toolchain, const std::string& source, const Arguments& flags) {
    return build_guest(toolchain, {{"main.c", source}}, flags);
}

SourceFile repository_file(const std::filesystem::path& relative) {
    return {relative.filename(), read_file(source_path(relative))};
}

unsigned line_of(const std::string& source, const std::string& marker) {
    const std::size_t position = source.find(marker);
    if (position == std::string::npos || source.find(marker, position + 1) != std::string::npos) {
        fail("'{}' is not in the source exactly once", marker);
    }
    return split(std::string_view(source).substr(0, position), '\n').size();
}

} // namespace emucov::test
