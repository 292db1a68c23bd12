#include "profile/compression.hpp"
#include "profile/file.hpp"
#include "profile/merge.hpp"
#include "support/error.hpp"

#include <gmock/gmock.h>

#include <random>

namespace emucov::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Its keys come from small ranges, so that two such profiles overlap.
Profile random_profile(std::mt19937_64& random) {
    const auto count = [&] { return random() >> (8 + random() % 56); };
    const auto misses = [&] { return CacheMisses{count(), count(), count(), count(), count(), count()}; };
    Profile profile{.commands = {fmt::format("/bin/\xff%\"\\\n{}", random() % 3)},
                    .cache_simulated = random() % 2 == 0};
    for (int index = 0; index < 3; ++index) {
        const std::uint64_t kind = random() % 4;
        Module module{fmt::format("/lib/{}", random() % 3), fmt::format("hash{}", kind), "arm", "cortex-m4"};
        for (int entry = 0; entry < 20; ++entry) {
            const std::uint64_t reached = random() % 2 == 0 ? 5 : count();
            module.instructions.push_back({2 * (random() % 30), reached, reached / (1 + random() % 2), 2, true});
            module.jumps.push_back({random() % 5, random() % 5, count()});
            module.misses.push_back({random() % 9, misses()});
            module.selects.push_back({random() % 9, count(), count()});
            module.checks.push_back({random() % 5, random() % 5, count()});
            module.masked.push_back({random() % 9, count(), count(), count(), count()});
        }
        module.generated = {{kind, {0, 0xab, 0xff}}};
        profile.modules.push_back(module);
    }
    const auto location = [&] { return Location{static_cast<std::uint32_t>(random() % 3), random() % 3}; };
    const auto perhaps = [&] { return random() % 2 == 0 ? std::optional(location()) : std::nullopt; };
    for (int entry = 0; entry < 20; ++entry) {
        profile.calls.push_back(
            {perhaps(), perhaps(), location(), count(), {count(), count(), count(), count(), count(), misses()}});
        profile.stubs.push_back({location(), location(), count(), misses()});
    }
    for (int entry = 0; entry < 6; ++entry) {
        const TestModule part{location().module,
                              {{random() % 4, 2, 9, random() % 10}, {random() % 4, 2, count(), 0}},
                              {{random() % 3, random() % 3, count()}},
                              {{random() % 3, count(), count()}}};
        profile.tests.push_back({fmt::format("test \"{}", random() % 4), count(), {count()}, {part}});
        profile.stacks.push_back({static_cast<StackUse::Kind>(random() % 3),
                                  random() % 2 == 0 ? "" : "stack",
                                  random() % 3,
                                  {{location(), random() % 2}},
                                  random() % 2,
                                  random() % 2});
    }
    profile.cpus = {fmt::format("cpu{}", random() % 3)};
    normalize(profile);
    return profile;
}

Profile sum(Profile left, const Profile& right) {
    merge(left, right);
    return left;
}

TEST(Profiles, ReadBackAsWrittenAndMergeInAnyOrder) {
    for (unsigned seed = 0; seed < 50; ++seed) {
        std::mt19937_64 random(seed);
        const Profile first = random_profile(random);
        const Profile second = random_profile(random);
        const Profile third = random_profile(random);
        EXPECT_TRUE(parse_profile(serialize_profile(first)) == first) << seed;
        EXPECT_TRUE(sum(first, second) == sum(second, first)) << seed;
        EXPECT_TRUE(sum(sum(first, second), third) == sum(first, sum(second, third))) << seed;
        EXPECT_TRUE(sum({}, first) == first) << seed;
    }
}

TEST(Profiles, NeverReadAsAnotherWhenDamaged) {
    std::mt19937_64 random(1);
    const Profile profile = random_profile(random);
    const std::string whole = serialize_profile(profile);
    for (std::size_t index = 0; index < whole.size(); ++index) {
        EXPECT_THROW(parse_profile(whole.substr(0, index)), Error);
        std::string damaged = whole;
        damaged[index] = static_cast<char>(damaged[index] ^ 1 << index % 8);
        try {
            EXPECT_TRUE(parse_profile(damaged) == profile) << index;
        } catch (const Error& error) {
            EXPECT_THAT(error.what(), HasSubstr("damaged"));
        }
    }
}

/// Every later release must read this.
TEST(Profiles, OfFormatOneStillOpen) {
    const Profile profile = parse_profile(compress(R"({"format": "emucov-profile", "version": 1,
        "commands": ["/t/caf%c3%a9"], "settings": ["--D1=1024,2,32"], "cache_simulated": true,
        "modules": [{"path": "/t/a", "hash": "00ff", "architecture": "arm", "cpu": "cortex-m4",
            "instructions": [[256, 9, 4, 1, "24"]], "jumps": [[258, 256, 8]], "misses": [[256, 1, 2, 3, 4, 5, 6]],
            "generated": [[512, "7047"]]}],
        "calls": [[null, null, [0, 256], 1, [18, 1, 2, 3, 4]]], "stubs": [[[0, 258], [0, 256], 7]]})"));
    const Profile expected{.commands = {"/t/café"},
                           .settings = {"--D1=1024,2,32"},
                           .modules = {{"/t/a",
                                        "00ff",
                                        "arm",
                                        "cortex-m4",
                                        {{256, 9, 4, 2, true}, {258, 9, 4, 4, true}},
                                        {{258, 256, 8}},
                                        {{256, {1, 2, 3, 4, 5, 6}}},
                                        {{512, {0x70, 0x47}}}}},
                           .calls = {{.callee = {0, 256}, .count = 1, .inclusive = {18, 1, 2, 3, 4}}},
                           .stubs = {{{0, 258}, {0, 256}, 7}},
                           .cache_simulated = true,
                           .cpus = {"cortex-m4"}};
    EXPECT_TRUE(profile == expected);
}

TEST(Profiles, OfALaterFormatSaySo) {
    EXPECT_THAT([] { parse_profile(compress(R"({"format": "emucov-profile", "version": 3})")); },
                ThrowsMessage<Error>(HasSubstr("version 3")));
}

} // namespace
} // namespace emucov::test
