// libFuzzer harnesses for all that reads outside bytes. $EMUCOV_FUZZ names one; run.sh sets it, and makes the seeds.
// An Error is a right answer to any input. Anything else that goes wrong is a find.

#include "emu/baremetal/board.hpp"
#include "emu/baremetal/semihosting.hpp"
#include "emu/linux/process.hpp"
#include "loader/symbolizer.hpp"
#include "profile/compression.hpp"
#include "profile/file.hpp"
#include "report/formats.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace emucov {
namespace {

/// Makes arguments of an input: mostly small numbers and addresses of a buffer, since others are refused at once.
class Arguments {
public:
    static constexpr std::uint64_t buffer = 0x30000000;
    static constexpr std::uint64_t buffer_size = 0x10000;

    /// The second half of the input becomes the buffer's content.
    Arguments(std::string_view input, GuestMemory& memory) : rest_(input.substr(0, input.size() / 2)) {
        memory.map(buffer, buffer_size, may_read | may_write);
        std::ranges::copy(input.substr(rest_.size(), buffer_size), memory.host(buffer));
    }

    [[nodiscard]] bool empty() const { return rest_.empty(); }

    std::uint64_t take(std::size_t bytes) {
        std::uint64_t value = 0;
        rest_.remove_prefix(rest_.copy(reinterpret_cast<char*>(&value), bytes));
        return value;
    }

    std::uint64_t next() {
        switch (take(1) % 6) {
        case 0:
            return take(8);
        case 1:
            return buffer + buffer_size - take(1);
        case 2:
            return buffer + take(1);
        case 3:
            return take(2) << 8;
        case 4:
            return -take(1);
        default:
            return take(1);
        }
    }

private:
    std::string_view rest_;
};

void render_every_format(const Model& model) {
    for (const Format& format : all_formats()) {
        if (format.render != nullptr) {
            format.render(model, {});
        }
    }
}

void fuzz_elf(std::string_view input) {
    write_file("input.elf", input);
    const std::shared_ptr<const ElfFile> file = ElfFile::open("input.elf");
    symbolize(*file, file->entry());
    render_every_format(build_static_model("input.elf", {.include = {"*"}, .all_instructions = true}));
}

/// The input is the JSON, since a mutated frame would only fail its checksum.
void fuzz_profile(std::string_view input) {
    const std::string bytes = compress(input);
    const Profile profile = parse_profile(bytes);
    if (parse_profile(serialize_profile(profile)) != profile) {
        std::abort();
    }
    write_file("input.emucov", bytes);
    render_every_format(build_model({"input.emucov"}, {}));
}

void fuzz_board(std::string_view input) {
    parse_board(input, "board.toml");
}

void fuzz_semihosting(std::string_view input) {
    constexpr std::uint64_t operations = 0x40;
    GuestMemory memory(std::uint64_t{1} << 32, 1024);
    Arguments arguments(input, memory);
    Console console({}, {}, [] {});
    console.close();
    Semihosting semihosting(memory, console,
                            {.word_size = arguments.take(1) % 2 == 0 ? 4U : 8U,
                             .command_line = "image argument",
                             .folders = {std::filesystem::current_path()},
                             .wait_for_input = [] { return false; }});
    while (!arguments.empty()) {
        // Most operations take a block of up to four words.
        const auto operation = static_cast<std::uint32_t>(arguments.take(1) % operations);
        constexpr std::uint64_t block = Arguments::buffer + 0x8000;
        for (std::uint64_t word = 0; word < 4; ++word) {
            std::ignore = memory.store(block + 4 * word, static_cast<std::uint32_t>(arguments.next()));
        }
        semihosting.call(operation, arguments.take(1) % 4 == 0 ? arguments.next() : block, 0);
    }
}

/// A guest has the user's rights, so only calls that change nothing outside the process are made. Those of the second
/// list get a descriptor of /dev/zero.
void fuzz_system_calls(std::string_view input) {
    static const std::vector<std::string_view> on_the_process =
        split("mmap mmap2 munmap mprotect mremap madvise brk mincore futex futex_time64 rt_sigprocmask rt_sigpending "
              "sigaltstack clock_gettime clock_gettime64 clock_getres gettimeofday times getitimer timer_gettime uname "
              "sysinfo getrusage getcwd getrandom getgroups sched_getaffinity set_robust_list set_tid_address "
              "newfstatat fstatat64 statx readlinkat faccessat statfs statfs64",
              ' ');
    static const std::vector<std::string_view> on_a_descriptor =
        split("read write readv writev pread64 pwrite64 preadv pwritev lseek _llseek fstat fstat64 getdents64 ioctl "
              "recvmsg sendmsg getsockopt setsockopt getsockname epoll_ctl",
              ' ');
    static const int zeroes = open("/dev/zero", O_RDWR);
    static Session session({.program = "guest", .output_directory = "profiles", .deterministic = true});
    static const LinuxOptions options;
    static const std::shared_ptr<const ElfFile> guest = ElfFile::open("guest");

    kernel::Process process(session, options, kernel::Program(guest, options));
    Arguments arguments(input, process.machine().memory());
    while (!arguments.empty() && !process.has_ended()) {
        const std::uint64_t number = arguments.take(2) % 512;
        kernel::Call::Arguments values{};
        std::ranges::generate(values, [&] { return arguments.next(); });
        const std::string_view name = process.abi().system_call_name(number);
        if (name.starts_with("mmap")) {
            values[4] = zeroes;
        }
        if (std::ranges::count(on_a_descriptor, name) != 0) {
            values[0] = zeroes;
        } else if (std::ranges::count(on_the_process, name) == 0) {
            continue;
        }
        process.try_call(number, values);
    }
}

} // namespace
} // namespace emucov

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    using Harness = void (*)(std::string_view);
    static const std::map<std::string_view, Harness> harnesses = {{"elf", emucov::fuzz_elf},
                                                                  {"profile", emucov::fuzz_profile},
                                                                  {"board", emucov::fuzz_board},
                                                                  {"semihosting", emucov::fuzz_semihosting},
                                                                  {"calls", emucov::fuzz_system_calls}};
    static const char* const name = std::getenv("EMUCOV_FUZZ");
    try {
        harnesses.at(name != nullptr ? name : "elf")({data, size});
    } catch (const emucov::Error&) {
        return 0;
    }
    return 0;
}
