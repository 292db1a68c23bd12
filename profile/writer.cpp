// Writes a profile in the format of docs/formats.md. Every process of a test suite does this once, so the JSON text is
// printed directly, without a tree of values. Counts are rows of numbers, and consecutive instructions with equal
// counts share a row.

#include "profile/compression.hpp"
#include "profile/file.hpp"
#include "profile/format.hpp"

#include <array>
#include <charconv>
#include <utility>

namespace emucov {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

/// A guess, so that the text seldom moves as it grows.
std::size_t likely_size(const Profile& profile) {
    std::size_t size = 80 * (profile.calls.size() + profile.stubs.size());
    for (const Module& module : profile.modules) {
        size += 8 * module.instructions.size() + 30 * module.jumps.size();
    }
    return size;
}

/// Every value is printed with a comma after it, and closing an array or an object removes the last comma.
class ProfileWriter {
public:
    std::string write(const Profile& profile) && {
        text_.reserve(likely_size(profile));
        object([&] {
            member("format", profile_format_name);
            member("version", profile_format_version);
            text_ += profile.cache_simulated ? R"("cache_simulated":true,)" : R"("cache_simulated":false,)";
            member("commands", profile.commands);
            member("settings", profile.settings);
            member("cpus", profile.cpus);
            member("modules", profile.modules);
            member("calls", profile.calls);
            member("stubs", profile.stubs);
            member("tests", profile.tests);
            member("stacks", profile.stacks);
        });
        text_.pop_back();
        return std::move(text_);
    }

private:
    void enclose(char open, char close, const auto& put_contents) {
        text_ += open;
        put_contents();
        if (text_.back() == ',') {
            text_.pop_back();
        }
        text_ += close;
        text_ += ',';
    }
    void object(const auto& put_members) { enclose('{', '}', put_members); }
    void array(const auto& put_elements) { enclose('[', ']', put_elements); }
    void row(const auto&... values) {
        array([&] { (put(values), ...); });
    }
    void member(std::string_view name, const auto& value) {
        put(name);
        text_.back() = ':';
        put(value);
    }

    void put(std::uint64_t number) {
        std::array<char, 21> digits;
        char* end = std::to_chars(digits.data(), &digits.back(), number).ptr;
        *end++ = ',';
        text_.append(digits.data(), end - digits.data());
    }

    /// JSON holds only UTF-8, but a path may hold any bytes. So all that is not plain ASCII is written as %XX.
    void put(std::string_view string) {
        text_ += '"';
        for (const unsigned char byte : string) {
            if (byte < ' ' || byte >= 0x80 || byte == '%' || byte == '"' || byte == '\\') {
                text_ += {'%', hex_digits[byte / 16], hex_digits[byte % 16]};
            } else {
                text_ += static_cast<char>(byte);
            }
        }
        text_ += "\",";
    }

    template <typename Element>
    void put(const std::vector<Element>& elements) {
        array([&] {
            for (const Element& element : elements) {
                put(element);
            }
        });
    }

    /// The misses are the last elements of the row that is open, and are left out if all are 0.
    void put(const CacheMisses& misses) {
        if (misses == CacheMisses{}) {
            return;
        }
        for (const std::uint64_t count :
             {misses.first_level_fetches, misses.first_level_reads, misses.first_level_writes,
              misses.last_level_fetches, misses.last_level_reads, misses.last_level_writes}) {
            put(count);
        }
    }

    void put(const Location& location) { row(location.module, location.address); }
    void put(const std::optional<Location>& location) {
        if (location) {
            put(*location);
        } else {
            text_ += "null,";
        }
    }
    void put(const Cost& cost) {
        row(cost.instructions, cost.reads, cost.writes, cost.read_bytes, cost.written_bytes, cost.misses);
    }
    void put(const JumpCount& jump) { row(jump.from, jump.to, jump.taken); }
    void put(const SelectCount& select) { row(select.address, select.held, select.failed); }
    void put(const CheckCount& check) { row(check.address, check.value, check.count); }
    void put(const MaskedTraffic& sum) { row(sum.address, sum.reads, sum.writes, sum.read_bytes, sum.written_bytes); }
    void put(const MissCount& entry) { row(entry.address, entry.misses); }
    void put(const Call& call) { row(call.site, call.origin, call.callee, call.count, call.inclusive); }
    void put(const StubCount& stub) { row(stub.origin, stub.instruction, stub.count, stub.misses); }

    void put(const StackUse::Entry& entry) { row(entry.function, entry.depth); }

    void put(const StackUse& stack) {
        object([&] {
            member("kind", stack_kind_names[static_cast<std::size_t>(stack.kind)]);
            member("variable", stack.variable);
            member("bytes", stack.bytes);
            member("chain", stack.chain);
            member("omitted", stack.omitted);
            member("number", stack.number);
        });
    }

    /// A thousand tests have a million rows, so these are flat lists, and each address is given as its distance from
    /// the one before.
    void put(const TestModule& part) {
        const auto flat_list = [&](std::string_view name, const auto& rows, const auto& address_of, const auto& rest) {
            put(name);
            text_.back() = ':';
            array([&] {
                std::uint64_t previous = 0;
                for (const auto& each : rows) {
                    put(each.*address_of - std::exchange(previous, each.*address_of));
                    for (const std::uint64_t number : rest(each)) {
                        put(number);
                    }
                }
            });
        };
        object([&] {
            member("module", part.module);
            flat_list("ranges", part.ranges, &RangeCount::address, [](const RangeCount& each) {
                return std::array{each.size, each.count, each.count - each.passes};
            });
            flat_list("jumps", part.jumps, &JumpCount::from,
                      [](const JumpCount& each) { return std::array{each.to, each.taken}; });
            flat_list("selects", part.selects, &SelectCount::address,
                      [](const SelectCount& each) { return std::array{each.held, each.failed}; });
        });
    }

    void put(const TestCounts& test) {
        object([&] {
            member("name", test.name);
            member("runs", test.runs);
            member("cost", test.cost);
            member("modules", test.modules);
        });
    }

    void put(const GeneratedCode& code) {
        std::string digits;
        for (const std::uint8_t byte : code.bytes) {
            digits += {hex_digits[byte / 16], hex_digits[byte % 16]};
        }
        row(code.address, digits);
    }

    void put(const std::vector<InstructionCount>& instructions) {
        array([&] {
            std::string sizes;
            for (auto first = instructions.begin(); first != instructions.end(); sizes.clear()) {
                auto next = first;
                for (std::uint64_t address = first->address;
                     next != instructions.end() && next->address == address && next->count == first->count &&
                     next->passes == first->passes && next->thumb == first->thumb;
                     address += next++->size) {
                    sizes += hex_digits.at(next->size);
                }
                row(first->address, first->count, first->passes, first->thumb ? 1U : 0U, sizes);
                first = next;
            }
        });
    }

    void put(const Module& module) {
        object([&] {
            member("path", module.path);
            member("hash", module.hash);
            member("architecture", module.architecture);
            member("cpu", module.cpu);
            member("instructions", module.instructions);
            member("jumps", module.jumps);
            member("selects", module.selects);
            member("checks", module.checks);
            member("masked", module.masked);
            member("misses", module.misses);
            member("generated", module.generated);
        });
    }

    std::string text_;
};

} // namespace

std::string serialize_profile(const Profile& profile) {
    return compress(ProfileWriter().write(profile));
}

} // namespace emucov
