#include "tests/oracle/counts.hpp"

#include "support/files.hpp"
#include "tests/support/firmware.hpp"

#include <iterator>
#include <sstream>
#include <vector>

namespace emucov::test {
namespace {

void add(CountByAddress& counts, std::uint64_t address, std::uint64_t count) {
    if (count != 0) {
        counts[address] += count;
    }
}

std::vector<std::string> words_of(const std::string& text) {
    std::istringstream stream(text);
    return {std::istream_iterator<std::string>(stream), {}};
}

std::uint64_t number(const std::string& word) {
    return std::stoull(word, nullptr, 0);
}

/// A position may be given relative to the one before.
std::uint64_t position(const std::string& word, std::uint64_t before) {
    if (word == "*") {
        return before;
    }
    return word.starts_with('+') || word.starts_with('-') ? before + std::stoll(word, nullptr, 0) : number(word);
}

} // namespace

Counts count_with_qemu(const Toolchain& toolchain, const Guest& guest) {
    const Guest plugin =
        build_guest({"host"}, {repository_file("tests/oracle/counting_plugin.c")}, {"-O2", "-shared", "-fPIC"});
    const Arguments options{"-plugin", plugin.program.string() + ",output=qemu.counts"};
    const bool firmware = toolchain.prefix == "arm-none-eabi-";
    const Finished finished = firmware ? run_on_qemu(toolchain, guest, options)
                                       : run_command(toolchain.qemu + options + Arguments{guest.program});
    EXPECT_EQ(finished.status, 0) << finished;

    Counts counts{.output = finished.out};
    std::istringstream lines(read_file(scratch() / "qemu.counts"));
    for (std::string line; std::getline(lines, line);) {
        const std::vector<std::string> words = words_of(line);
        const std::uint64_t address = number(words.at(1));
        if (words[0] == "edge") {
            counts.edges[{address, number(words.at(2))}] += number(words.at(3));
        } else {
            add(counts.events["Ir"], address, number(words.at(2)));
            add(counts.events["RdBytes"], address, number(words.at(3)));
            add(counts.events["WrBytes"], address, number(words.at(4)));
        }
    }
    return counts;
}

Counts read_callgrind(const std::filesystem::path& path) {
    constexpr std::size_t positions = 2; // An address and a line.
    Counts counts;
    std::vector<std::string> events;
    std::vector<std::string> association; // A call or jump, whose source is on the next line.
    std::uint64_t address = 0;
    std::istringstream lines(read_file(path));
    for (std::string line; std::getline(lines, line);) {
        std::vector<std::string> words = words_of(line);
        if (line.starts_with("events:")) {
            events.assign(words.begin() + 1, words.end());
        } else if (line.starts_with("calls=") || line.starts_with("jump=") || line.starts_with("jcnd=")) {
            association = std::move(words);
        } else if (line.find_first_of("0123456789+-*") == 0) {
            const std::uint64_t before = std::exchange(address, position(words[0], address));
            if (association.empty()) {
                for (std::size_t index = positions; index < words.size(); ++index) {
                    add(counts.events[events.at(index - positions)], address, number(words[index]));
                }
            } else if (association[0].starts_with("jcnd=")) {
                const std::uint64_t taken = number(association[0].substr(std::size("jcnd")));
                if (taken != 0) {
                    counts.edges[{address, position(association.at(1), before)}] += taken;
                }
            }
            association.clear();
        }
    }
    return counts;
}

} // namespace emucov::test
