// The format is described in docs/formats.md. Lists of counts are rows of numbers, and instructions that follow one
// another with one count share a row, which keeps a large profile quick to write and to read.

#include "profile/file.hpp"

#include "profile/compression.hpp"
#include "profile/merge.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace emucov {
namespace {

using Json = nlohmann::json;

constexpr std::string_view format_name = "emucov-profile";
constexpr std::uint64_t format_version = 1;
constexpr std::string_view hex_digits = "0123456789abcdef";

/// JSON holds only UTF-8, and a path is any bytes: those outside ASCII, and '%', are written as %XX.
std::string escaped(std::string_view text) {
    std::string result;
    for (const unsigned char byte : text) {
        result += byte >= 0x80 || byte == '%' ? fmt::format("%{:02x}", byte) : std::string(1, static_cast<char>(byte));
    }
    return result;
}

std::uint8_t hex_value(std::string_view digits) {
    std::uint8_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
    if (error != std::errc() || end != digits.end()) {
        fail("it has '{}' where hexadecimal digits belong", printable(digits));
    }
    return value;
}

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

void append(Json& row, const CacheMisses& misses) {
    if (misses != CacheMisses{}) {
        row.insert(row.end(), {misses.first_level_fetches, misses.first_level_reads, misses.first_level_writes,
                               misses.last_level_fetches, misses.last_level_reads, misses.last_level_writes});
    }
}

/// An array of numbers, made without the temporaries of an initializer list of JSON values.
Json row_of(std::initializer_list<std::uint64_t> numbers) {
    return Json::array_t(numbers.begin(), numbers.end());
}

Json instruction_rows(const std::vector<InstructionCount>& instructions) {
    Json rows = Json::array();
    for (auto first = instructions.begin(); first != instructions.end();) {
        std::string sizes;
        auto next = first;
        for (std::uint64_t address = first->address;
             next != instructions.end() && next->address == address && next->count == first->count &&
             next->passes == first->passes && next->thumb == first->thumb;
             address += next++->size) {
            sizes += hex_digits.at(next->size);
        }
        Json row = row_of({first->address, first->count, first->passes, first->thumb ? 1U : 0U});
        row.push_back(std::move(sizes));
        rows.push_back(std::move(row));
        first = next;
    }
    return rows;
}

Json to_json(const Module& module) {
    Json json = {{"path", escaped(module.path)},
                 {"hash", module.hash},
                 {"architecture", module.architecture},
                 {"cpu", module.cpu}};
    json["instructions"] = instruction_rows(module.instructions);
    Json& jumps = json["jumps"] = Json::array();
    for (const JumpCount& jump : module.jumps) {
        jumps.push_back(row_of({jump.from, jump.to, jump.taken}));
    }
    Json& misses = json["misses"] = Json::array();
    for (const MissCount& entry : module.misses) {
        misses.push_back(row_of({entry.address}));
        append(misses.back(), entry.misses);
    }
    Json& generated = json["generated"] = Json::array();
    for (const GeneratedCode& code : module.generated) {
        std::string digits;
        for (const std::uint8_t byte : code.bytes) {
            digits += fmt::format("{:02x}", byte);
        }
        generated.push_back(Json::array({code.address, digits}));
    }
    return json;
}

Json to_json(const std::optional<Location>& location) {
    return location ? row_of({location->module, location->address}) : Json();
}

Json to_json(const std::vector<std::string>& texts) {
    Json list = Json::array();
    for (const std::string& text : texts) {
        list.push_back(escaped(text));
    }
    return list;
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

CacheMisses read_misses(const Json& row, std::size_t first) {
    if (row.size() <= first) {
        return {};
    }
    return {number(row.at(first)),     number(row.at(first + 1)), number(row.at(first + 2)),
            number(row.at(first + 3)), number(row.at(first + 4)), number(row.at(first + 5))};
}

Module read_module(const Json& json) {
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
    return module;
}

Location read_location(const Json& json, const Profile& profile) {
    const std::uint64_t module = number(json.at(0));
    if (module >= profile.modules.size()) {
        fail("it refers to module {}, and has {}", module, profile.modules.size());
    }
    return {static_cast<std::uint32_t>(module), number(json.at(1))};
}

Profile read_json(const Json& json) {
    Profile profile;
    for (const Json& entry : list(json.at("commands"))) {
        profile.commands.push_back(unescaped(text(entry)));
    }
    for (const Json& entry : list(json.at("settings"))) {
        profile.settings.push_back(unescaped(text(entry)));
    }
    profile.cache_simulated = json.at("cache_simulated").get<bool>();
    for (const Json& entry : list(json.at("modules"))) {
        profile.modules.push_back(read_module(entry));
    }
    const auto optional_location = [&](const Json& entry) {
        return entry.is_null() ? std::nullopt : std::optional(read_location(entry, profile));
    };
    for (const Json& row : list(json.at("calls"))) {
        const Json& cost = row.at(4);
        profile.calls.push_back({optional_location(row.at(0)), optional_location(row.at(1)),
                                 read_location(row.at(2), profile), number(row.at(3)),
                                 Cost{number(cost.at(0)), number(cost.at(1)), number(cost.at(2)), number(cost.at(3)),
                                      number(cost.at(4)), read_misses(cost, 5)}});
    }
    for (const Json& row : list(json.at("stubs"))) {
        profile.stubs.push_back({read_location(row.at(0), profile), read_location(row.at(1), profile),
                                 number(row.at(2)), read_misses(row, 3)});
    }
    normalize(profile);
    return profile;
}

} // namespace

std::string serialize_profile(const Profile& profile) {
    Json json = {{"format", format_name}, {"version", format_version}, {"cache_simulated", profile.cache_simulated}};
    json["commands"] = to_json(profile.commands);
    json["settings"] = to_json(profile.settings);
    Json& modules = json["modules"] = Json::array();
    for (const Module& module : profile.modules) {
        modules.push_back(to_json(module));
    }
    Json& calls = json["calls"] = Json::array();
    for (const Call& call : profile.calls) {
        const Cost& cost = call.inclusive;
        Json inclusive = row_of({cost.instructions, cost.reads, cost.writes, cost.read_bytes, cost.written_bytes});
        append(inclusive, cost.misses);
        calls.push_back(Json::array(
            {to_json(call.site), to_json(call.origin), to_json(call.callee), call.count, std::move(inclusive)}));
    }
    Json& stubs = json["stubs"] = Json::array();
    for (const StubCount& stub : profile.stubs) {
        stubs.push_back(Json::array({to_json(stub.origin), to_json(stub.instruction), stub.count}));
        append(stubs.back(), stub.misses);
    }
    return compress(json.dump());
}

Profile parse_profile(std::string_view bytes) {
    try {
        const Json json = Json::parse(decompress(bytes));
        if (!json.is_object() || json.value("format", "") != format_name) {
            fail("it is not an emucov profile");
        }
        if (const std::uint64_t version = number(json.at("version")); version != format_version) {
            fail("its format is version {}, and this emucov reads version {}", version, format_version);
        }
        return read_json(json);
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
