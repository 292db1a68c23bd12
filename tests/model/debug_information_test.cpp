// However the debug information is stored, the report is that of the plain build of the same code.

#include "loader/demangle.hpp"
#include "loader/symbolizer.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "tests/model/measure.hpp"

#include <algorithm>
#include <random>

namespace emucov::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

const std::string header = R"(
extern volatile int sink;
static inline __attribute__((always_inline)) void note(int value) {
    sink = value; // inlined
}
)";

const std::string library = R"(
#include "note.h"
__attribute__((noinline)) void work(int value) {
    if (value & 1) {
        note(value); // odd
    }
}
void spare(void) {
    sink = 5;
}
)";

const std::string program = R"(
#include "note.h"
volatile int sink, limit = 7;
void work(int);
int main(void) {
    for (int index = 0; index < limit; ++index) {
        work(index); // called
    }
    note(0);
    return 0;
}
)";

Guest build(const Arguments& flags, const Arguments& compiler = {"gcc"}) {
    write_scratch("note.h", header);
    write_scratch("work.c", library);
    write_scratch("main.c", program);
    output_of(compiler +
              Arguments{"-g", "-O1", "-ffunction-sections", "-Wl,--gc-sections", "main.c", "work.c", "-o", "guest"} +
              flags);
    return guest_in_scratch("guest");
}

void expect_right_counts(const Guest& guest) {
    const Model model = measure(guest, {.count_discarded = false});
    EXPECT_EQ(count_of(model, "// called"), 7);
    EXPECT_EQ(count_of(model, "// inlined"), 4);
    EXPECT_EQ(function_named(model, "note").count, 4);
    EXPECT_EQ(function_named(model, "work").count, 7);
    EXPECT_EQ(routine_named(model, "work").calls, 7);
    EXPECT_EQ(model.totals.functions, (Ratio{3, 3}));
    EXPECT_EQ(std::ranges::distance(model.files_in_scope()), 3);
    for (const Note& note : model.notes) {
        ADD_FAILURE() << note.text;
    }
}

struct Variant {
    std::string name;
    Arguments flags;
    Arguments compiler = {"gcc"};
};

std::ostream& operator<<(std::ostream& stream, const Variant& variant) {
    return stream << variant.name;
}

const Variant variants[] = {
    {"dwarf2", {"-gdwarf-2"}},
    {"dwarf3", {"-gdwarf-3"}},
    {"dwarf4", {"-gdwarf-4"}},
    {"dwarf5", {"-gdwarf-5"}},
    {"dwarf64", {"-gdwarf64"}},
    {"zlib", {"-gz=zlib"}},
    {"zlib_gnu", {"-gz=zlib-gnu"}},
    {"zstd", {"-Wl,--compress-debug-sections=zstd"}},
    {"split4", {"-gsplit-dwarf", "-gdwarf-4"}},
    {"split5", {"-gsplit-dwarf"}},
    {"lto", {"-flto"}},
    {"no_local_symbols", {"-Wl,-x"}},
    {"musl", {"-static"}, {"musl-gcc"}},
    {"arm", {}, {"arm-linux-gnueabihf-gcc"}},
    {"clang", {}, {"clang-19"}},
    {"clang_lld", {"-fuse-ld=lld"}, {"clang-19"}},
    {"clang_lld_lto", {"-fuse-ld=lld", "-flto"}, {"clang-19"}},
    {"clang_split", {"-gsplit-dwarf"}, {"clang-19"}},
    {"clang_lld_aarch64", {"-fuse-ld=lld"}, {"clang-19", "--target=aarch64-linux-gnu"}},
};

class Stored : public testing::TestWithParam<Variant> {};
INSTANTIATE_TEST_SUITE_P(, Stored, testing::ValuesIn(variants), [](const auto& each) { return each.param.name; });

TEST_P(Stored, GivesTheRightCounts) {
    expect_right_counts(build(GetParam().flags, GetParam().compiler));
}

TEST(DebugInformation, IsFoundInAPackageOfSplitFiles) {
    const Guest guest = build({"-gsplit-dwarf"}, {"clang-19"});
    output_of({"llvm-dwp-19", "-e", "guest", "-o", "guest.dwp"});
    output_of({"find", ".", "-name", "*.dwo", "-delete"});
    expect_right_counts(guest);

    std::filesystem::remove(scratch() / "guest.dwp");
    const Model without = measure(guest);
    EXPECT_THAT(notes_of(without, Note::Kind::DamagedDebugInformation), HasSubstr("work.dwo"));
    EXPECT_EQ(count_of(without, "// called"), 7);
}

TEST(DebugInformation, IsFoundByDebugLinkButNotFromAnotherBuild) {
    for (const char* identity : {"-Wl,--build-id=none", "-Wl,--build-id"}) {
        const Guest guest = build({identity});
        output_of({"objcopy", "--only-keep-debug", "guest", "symbols"});
        output_of({"objcopy", "--strip-all", "--add-gnu-debuglink=symbols", "guest"});
        expect_right_counts(guest);

        output_of({"gcc", "-g", identity, "main.c", "work.c", "-o", "other"});
        output_of({"objcopy", "--only-keep-debug", "other", "symbols"});
        EXPECT_THAT(notes_of(measure(guest), Note::Kind::NoDebugInformation), HasSubstr(guest.program.string()));
    }
}

TEST(DebugInformation, IsFoundByBuildId) {
    const Guest guest = build({"-Wl,--build-id=0x12345678"}, {"arm-linux-gnueabihf-gcc"});
    std::filesystem::create_directories(scratch() / ".build-id/12");
    output_of({"arm-linux-gnueabihf-objcopy", "--only-keep-debug", "guest", ".build-id/12/345678.debug"});
    output_of({"arm-linux-gnueabihf-strip", "guest"});
    expect_right_counts(guest);
}

TEST(DebugInformation, WithoutItThereAreSymbolsAndAReason) {
    const Model model = measure(build({"-g0"}));
    EXPECT_EQ(routine_named(model, "work").calls, 7);
    EXPECT_EQ(model.totals, Totals{});
    EXPECT_THAT(notes_of(model, Note::Kind::NoDebugInformation), HasSubstr("-g"));
    EXPECT_THAT(notes_of(model, Note::Kind::NothingInScope), HasSubstr("debug information"));
}

TEST(DebugInformation, AgreesWithLlvmOnTheLineOfEveryInstruction) {
    const Guest guest =
        build_guest(aarch64(), {repository_file("bench/workloads/toolbox.c")}, {"-I/usr/include/stb", "-lm", "-O2"});
    const Model model = build_static_model(guest.program, {.include = {"*"}});
    std::string addresses;
    std::vector<std::string> actual;
    for (const CodeInstruction& instruction : model.binaries.at(0).instructions) {
        if (instruction.line != 0) {
            addresses += fmt::format("{:#x}\n", instruction.address);
            actual.push_back(fmt::format("{}:{}", model.files[instruction.file].path, instruction.line));
        }
    }
    const std::string expected = output_of(
        {"llvm-symbolizer-19", "--output-style=GNU", "--functions=none", "--no-inlines", "--obj", guest.program},
        {.input = addresses});
    const std::vector<std::string_view> lines = split(expected, '\n');
    ASSERT_GT(actual.size(), 5000);
    ASSERT_EQ(lines.size(), actual.size() + 1);
    for (std::size_t index = 0; index < actual.size(); ++index) {
        ASSERT_EQ(actual[index], lines[index].substr(0, lines[index].find(" (discriminator")));
    }
}

TEST(DebugInformation, NamesTheCallsThatAnAddressWasInlinedThrough) {
    const Guest guest = build({});
    const Model model = build_static_model(guest.program, {});
    const std::uint32_t work = &routine_named(model, "work") - model.routines.data();
    const std::vector<InstructionRef> stores = line_with(model, "// inlined").instructions;
    const auto store =
        std::ranges::find(stores, work, [&](InstructionRef ref) { return model.instruction(ref).routine; });
    ASSERT_NE(store, stores.end());
    const std::vector<SourceFrame> frames = symbolize(*ElfFile::open(guest.program), model.instruction(*store).address);
    ASSERT_EQ(frames.size(), 2);
    EXPECT_EQ(frames[0].function, "note");
    EXPECT_EQ(frames[0].file, scratch() / "note.h");
    EXPECT_EQ(frames[0].line, line_of(header, "// inlined"));
    EXPECT_EQ(frames[1].function, "work");
    EXPECT_EQ(frames[1].line, line_of(library, "// odd"));
}

TEST(DebugInformation, DamageGivesAMessageAndNeverACrash) {
    const Guest guest = build({"-O2"});
    const std::string intact = read_file(guest.program);
    std::vector<Section> sections;
    const auto file = ElfFile::open(guest.program);
    std::ranges::copy_if(file->sections(), std::back_inserter(sections),
                         [](const Section& section) { return section.name.starts_with(".debug_"); });
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must be repeatable.
    int reported = 0;
    for (int round = 0; round < 600; ++round) {
        std::string bytes = intact;
        const Section& section = sections[random() % sections.size()];
        for (unsigned change = 0; change <= round % 4U; ++change) {
            bytes[section.file_offset + random() % section.size] = static_cast<char>(round % 3 == 0 ? 0xFF : random());
        }
        const auto damaged = write_scratch("damaged", bytes);
        const Model model = build_static_model(damaged, {.count_discarded = true, .all_instructions = true});
        EXPECT_THAT(symbolize(*ElfFile::open(damaged), routine_named(model, "work").address), testing::Not(IsEmpty()));
        reported += notes_of(model, Note::Kind::DamagedDebugInformation).find(damaged) != std::string::npos ? 1 : 0;
    }
    EXPECT_GT(reported, 0);
}

TEST(Demangling, KnowsCppAndBothRustSchemes) {
    EXPECT_EQ(demangle("_ZN3BoxIiE5twiceEi"), "Box<int>::twice(int)");
    EXPECT_EQ(demangle("_Z1fv.cold"), "f() [clone .cold]");
    EXPECT_EQ(demangle("_Znwm@plt"), "operator new(unsigned long)@plt");
    EXPECT_EQ(demangle("_ZN4core3ptr13drop_in_place17h0123456789abcdefE"), "core::ptr::drop_in_place");
    EXPECT_EQ(demangle("_ZN4demo13Pair$LT$T$GT$3sum17h0123456789abcdefE"), "demo::Pair<T>::sum");
    EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
    for (const char* plain : {"i", "main", "_Z", "_Reset"}) {
        EXPECT_EQ(demangle(plain), plain);
    }
}

} // namespace
} // namespace emucov::test
