// The harnesses whose input is a guest's calls to its host.

#include "emu/baremetal/semihosting.hpp"
#include "emu/linux/process.hpp"
#include "fuzz/harnesses.hpp"
#include "support/text.hpp"

#include <fcntl.h>

#include <algorithm>

namespace emucov::fuzz {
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
        switch (take(1) % 8) {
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
        case 5:
            return buffer + (take(1) << 12);
        case 6:
            return take(1) % 4;
        default:
            return take(1);
        }
    }

private:
    std::string_view rest_;
};

// A guest has the user's rights, so only calls that can change nothing outside the process are made, and none is given
// a descriptor that the harness did not open.

constexpr std::string_view on_the_process =
    "munmap mprotect mremap madvise msync brk mincore mlock cacheflush futex futex_time64 rt_sigprocmask rt_sigpending "
    "rt_sigreturn sigreturn sigaltstack clock_gettime clock_gettime64 clock_getres gettimeofday time times nanosleep "
    "clock_nanosleep alarm getitimer setitimer timer_create timer_settime timer_settime64 timer_gettime "
    "timer_getoverrun timer_delete uname sysinfo getrusage getcwd getrandom getgroups getcpu sched_getaffinity "
    "set_robust_list set_tid_address arch_prctl statfs statfs64";
constexpr std::string_view on_a_path = "newfstatat fstatat64 statx readlinkat faccessat";
constexpr std::string_view on_a_descriptor =
    "read write readv writev pread64 pwrite64 preadv pwritev lseek _llseek fstat fstat64 fstatfs getdents64 ioctl";

struct HarmlessCall {
    std::uint64_t number = 0;
    /// An argument that the input may not choose, and its value.
    std::optional<std::pair<std::size_t, int>> fixed;
};

std::vector<HarmlessCall> harmless_calls(const LinuxAbi& abi) {
    constexpr std::uint64_t numbers = 512;
    constexpr std::size_t mapped_descriptor = 4;
    const int zeroes = open("/dev/zero", O_RDWR);
    std::vector<HarmlessCall> calls;
    for (std::uint64_t number = 0; number < numbers; ++number) {
        const auto among = [&](std::string_view names) {
            return std::ranges::count(split(names, ' '), abi.system_call_name(number)) != 0;
        };
        if (among(on_the_process)) {
            calls.push_back({number});
        } else if (among(on_a_path)) {
            calls.push_back({number, {{0, AT_FDCWD}}});
        } else if (among(on_a_descriptor)) {
            calls.push_back({number, {{0, zeroes}}});
        } else if (among("mmap mmap2")) {
            calls.push_back({number, {{mapped_descriptor, zeroes}}});
        }
    }
    return calls;
}

} // namespace

void semihosting(std::string_view input) {
    constexpr std::uint64_t operations = 0x40;
    GuestMemory memory(std::uint64_t{1} << 32, 1024);
    Arguments arguments(input, memory);
    Console console({}, {}, [] {});
    console.close();
    const unsigned word_size = arguments.take(1) % 2 == 0 ? 4 : 8;
    Semihosting host(memory, console,
                     {.word_size = word_size,
                      .command_line = "image argument",
                      .folders = {std::filesystem::current_path()},
                      .wait_for_input = [] { return false; }});
    while (!arguments.empty()) {
        // Most operations take a block of up to four words.
        const auto operation = static_cast<std::uint32_t>(arguments.take(1) % operations);
        constexpr std::uint64_t block = Arguments::buffer + Arguments::buffer_size / 2;
        for (std::uint64_t word = 0; word < 4; ++word) {
            const std::uint64_t value = arguments.next();
            std::ignore = memory.write(block + word * word_size, &value, word_size);
        }
        host.call(operation, arguments.take(1) % 4 == 0 ? arguments.next() : block, 0);
    }
}

void system_calls(std::string_view input) {
    static Session session({.program = "guest", .output_directory = "profiles", .deterministic = true});
    static const LinuxOptions options{.strace = true};
    static const std::shared_ptr<const ElfFile> guest = ElfFile::open("guest");

    kernel::Process process(session, options, kernel::Program(guest, options));
    static const std::vector<HarmlessCall> calls = harmless_calls(process.abi());
    Arguments arguments(input, process.machine().memory());
    // A return from a handler reads its frame from the stack.
    process.machine().set_sp(Arguments::buffer);
    while (!arguments.empty() && !process.has_ended()) {
        const HarmlessCall& call = calls[arguments.take(1) % calls.size()];
        kernel::Syscall::Arguments values{};
        std::ranges::generate(values, [&] { return arguments.next(); });
        if (call.fixed) {
            values.at(call.fixed->first) = call.fixed->second;
        }
        process.try_syscall(call.number, values);
    }
}

} // namespace emucov::fuzz
