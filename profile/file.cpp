// Reads profiles of every released version. The format is described in docs/formats.md.

#include "profile/file.hpp"

#include "profile/compression.hpp"
#include "profile/format.hpp"
#include "profile/merge.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

namespace emucov {
namespace {

using Json = nlohmann::json;

std::uint8_t hex_value(std::string_view digits) {
    std::uint8_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
    if (error != std::errc() || end != digits.end()) {
        fail("it has '{}' where hexadecimal digits belong", printable(digits));
    }
    return value;
}

/// Decodes the %XX sequences that stand for bytes outside ASCII.
std::string unescaped(std::string_view text) {
    std::string result;
    for (std::size_t index = 0; index < text.size(); ++index) {
        if (text[index] == '%') {
            result += static_cast<char>(hex_value(text.substr(index + 1, 2)));
            index += 2;
        } else {
            result += text[index];
        }
    }
    return result;
}

std::uint64_t number(const Json& json) {
    if (!json.is_number_unsigned()) {
        fail("it has a value of type {} where a count belongs", json.type_name());
    }
    return json.get<std::uint64_t>();
}

const Json::array_t& list(const Json& json) {
    return json.get_ref<const Json::array_t&>();
}

const std::string& text(const Json& json) {
    return json.get_ref<const std::string&>();
}

/// A list that version 1 does not have.
const Json::array_t& list_since_version_2(const Json& object, const char* name, std::uint64_t version) {
    static const Json::array_t none;
    return version >= 2 ? list(object.at(name)) : none;
}

CacheMisses read_misses(const Json& row, std::size_t first) {
    if (row.size() <= first) {
        return {};
    }
    return {number(row.at(first)),     number(row.at(first + 1)), number(row.at(first + 2)),
            number(row.at(first + 3)), number(row.at(first + 4)), number(row.at(first + 5))};
}

Module read_module(const Json& json, std::uint64_t version) {
    Module module{unescaped(text(json.at("path"))), text(json.at("hash")), text(json.at("architecture")),
                  text(json.at("cpu"))};
    for (const Json& row : list(json.at("instructions"))) {
        InstructionCount entry{number(row.at(0)), number(row.at(1)), number(row.at(2)), 0, number(row.at(3)) != 0};
        for (const char& digit : text(row.at(4))) {
            entry.size = hex_value({&digit, 1});
            if (entry.size == 0 || entry.passes > entry.count) {
                fail("its instruction at {:#x} is impossible", entry.address);
            }
            module.instructions.push_back(entry);
            entry.address += entry.size;
        }
    }
    for (const Json& row : list(json.at("jumps"))) {
        module.jumps.push_back({number(row.at(0)), number(row.at(1)), number(row.at(2))});
    }
    for (const Json& row : list(json.at("misses"))) {
        module.misses.push_back({number(row.at(0)), read_misses(row, 1)});
    }
    for (const Json& row : list(json.at("generated"))) {
        GeneratedCode& code = module.generated.emplace_back(number(row.at(0)));
        const std::string_view digits = text(row.at(1));
        for (std::size_t index = 0; index < digits.size(); index += 2) {
            code.bytes.push_back(hex_value(digits.substr(index, 2)));
        }
    }
    for (const Json& row : list_since_version_2(json, "selects", version)) {
        module.selects.push_back({number(row.at(0)), number(row.at(1)), number(row.at(2))});
    }
    if (const auto checks = json.find("checks"); checks != json.end()) {
        for (const Json& row : list(*checks)) {
            module.checks.push_back({number(row.at(0)), number(row.at(1)), number(row.at(2))});
        }
    }
    for (const Json& row : list_since_version_2(json, "masked", version)) {
        module.masked.push_back(
            {number(row.at(0)), number(row.at(1)), number(row.at(2)), number(row.at(3)), number(row.at(4))});
    }
    return module;
}

std::uint32_t read_module_index(const Json& json, const Profile& profile) {
    const std::uint64_t module = number(json);
    if (module >= profile.modules.size()) {
        fail("it refers to module {}, and has {}", module, profile.modules.size());
    }
    return static_cast<std::uint32_t>(module);
}

Location read_location(const Json& json, const Profile& profile) {
    return {read_module_index(json.at(0), profile), number(json.at(1))};
}

Cost read_cost(const Json& row) {
    return {number(row.at(0)), number(row.at(1)), number(row.at(2)),
            number(row.at(3)), number(row.at(4)), read_misses(row, 5)};
}

/// Calls `use` with each row of a flat list. A row's first number is the distance from the address of the row before.
template <std::size_t Width>
void read_flat_list(const Json& json, const auto& use) {
    const Json::array_t& numbers = list(json);
    if (numbers.size() % Width != 0) {
        fail("a list of a test's counts is cut short");
    }
    std::array<std::uint64_t, Width> row{};
    for (std::size_t index = 0; index < numbers.size(); index += Width) {
        row[0] += number(numbers[index]);
        for (std::size_t column = 1; column < Width; ++column) {
            row[column] = number(numbers[index + column]);
        }
        use(row);
    }
}

TestCounts read_test(const Json& json, const Profile& profile) {
    TestCounts test{unescaped(text(json.at("name"))), number(json.at("runs")), read_cost(json.at("cost"))};
    for (const Json& entry : list(json.at("modules"))) {
        TestModule& part = test.modules.emplace_back(read_module_index(entry.at("module"), profile));
        read_flat_list<4>(entry.at("ranges"), [&](const auto& row) {
            part.ranges.push_back({row[0], row[1], row[2], row[2] - std::min(row[2], row[3])});
        });
        read_flat_list<3>(entry.at("jumps"), [&](const auto& row) { part.jumps.push_back({row[0], row[1], row[2]}); });
        read_flat_list<3>(entry.at("selects"),
                          [&](const auto& row) { part.selects.push_back({row[0], row[1], row[2]}); });
    }
    return test;
}

StackUse read_stack(const Json& json, const Profile& profile) {
    const auto* kind = std::ranges::find(stack_kind_names, text(json.at("kind")));
    if (kind == std::end(stack_kind_names)) {
        fail("it has a stack of the unknown kind '{}'", printable(text(json.at("kind"))));
    }
    StackUse stack{.kind = static_cast<StackUse::Kind>(kind - std::begin(stack_kind_names)),
                   .variable = unescaped(text(json.at("variable"))),
                   .bytes = number(json.at("bytes")),
                   .omitted = number(json.at("omitted")),
                   .number = number(json.at("number"))};
    for (const Json& row : list(json.at("chain"))) {
        stack.chain.push_back({read_location(row.at(0), profile), number(row.at(1))});
    }
    return stack;
}

Profile read_json(const Json& json, std::uint64_t version) {
    Profile profile;
    for (const Json& entry : list(json.at("commands"))) {
        profile.commands.push_back(unescaped(text(entry)));
    }
    for (const Json& entry : list(json.at("settings"))) {
        profile.settings.push_back(unescaped(text(entry)));
    }
    profile.cache_simulated = json.at("cache_simulated").get<bool>();
    for (const Json& entry : list(json.at("modules"))) {
        profile.modules.push_back(read_module(entry, version));
        if (version == 1) {
            profile.cpus.push_back(profile.modules.back().cpu);
        }
    }
    for (const Json& entry : list_since_version_2(json, "cpus", version)) {
        profile.cpus.push_back(unescaped(text(entry)));
    }
    const auto optional_location = [&](const Json& entry) {
        return entry.is_null() ? std::nullopt : std::optional(read_location(entry, profile));
    };
    for (const Json& row : list(json.at("calls"))) {
        profile.calls.push_back({optional_location(row.at(0)), optional_location(row.at(1)),
                                 read_location(row.at(2), profile), number(row.at(3)), read_cost(row.at(4))});
    }
    for (const Json& row : list(json.at("stubs"))) {
        profile.stubs.push_back({read_location(row.at(0), profile), read_location(row.at(1), profile),
                                 number(row.at(2)), read_misses(row, 3)});
    }
    for (const Json& entry : list_since_version_2(json, "tests", version)) {
        profile.tests.push_back(read_test(entry, profile));
    }
    for (const Json& entry : list_since_version_2(json, "stacks", version)) {
        profile.stacks.push_back(read_stack(entry, profile));
    }
    normalize(profile);
    return profile;
}

} // namespace

Profile parse_profile(std::string_view bytes) {
    try {
        const Json json = Json::parse(decompress(bytes));
        if (!json.is_object() || json.value("format", "") != profile_format_name) {
            fail("it is not an emucov profile");
        }
        const std::uint64_t version = number(json.at("version"));
        if (version == 0 || version > profile_format_version) {
            fail("its format is version {}, and this emucov reads versions 1 to {}", version, profile_format_version);
        }
        return read_json(json, version);
    } catch (const Json::exception& error) {
        fail("it is damaged ({})", printable(error.what()));
    }
}

Profile read_profile(const std::filesystem::path& path) {
    if (std::error_code error; file_size(path, error) > largest_profile && !error) {
        fail("cannot read the profile {}: it is past the limit of {} GiB", printable(path.string()),
             largest_profile >> 30);
    }
    const std::string bytes = read_file(path);
    try {
        return parse_profile(bytes);
    } catch (const Error& error) {
        fail("cannot read the profile {}: {}", printable(path.string()), error.what());
    }
}

std::vector<std::filesystem::path> find_profiles(const std::filesystem::path& directory) {
    std::vector<std::filesystem::path> paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
        if (entry.path().extension() == profile_extension && !entry.is_directory()) {
            paths.push_back(entry.path());
        }
    }
    std::ranges::sort(paths);
    return paths;
}

std::filesystem::path default_profile_directory() {
    const char* setting = std::getenv("EMUCOV_OUT");
    return setting != nullptr && *setting != '\0' ? setting : "emucov.out";
}

} // namespace emucov
