#pragma once

#include "loader/elf_file.hpp"
#include "profile/profile.hpp"
#include "targets/instruction.hpp"

#include <compare>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <vector>

namespace emucov {

// The model has two sides. The source side (files, lines, branches, functions) is merged over all binaries and is what
// coverage reports show. The machine side (binaries, routines, instructions, calls) is what profile reports show.
// It is the same in whatever order the profiles came. Names are valid UTF-8, but may hold any character.

/// An index that refers to nothing.
inline constexpr std::uint32_t no_index = 0xFFFFFFFF;

struct Ratio {
    std::uint64_t covered = 0;
    std::uint64_t total = 0;
    std::uint64_t undecided = 0; ///< The part of missed() that may have run: the optimised code does not tell.

    void add(bool is_covered, bool is_undecided = false) {
        covered += is_covered ? 1 : 0;
        undecided += !is_covered && is_undecided ? 1 : 0;
        ++total;
    }
    /// All that is not covered, the undecided included.
    [[nodiscard]] std::uint64_t missed() const { return total - covered; }
    Ratio& operator+=(const Ratio& other);
    bool operator==(const Ratio&) const = default;
};

/// What is counted, and how much of it ran. `branches` counts outcomes.
struct Totals {
    Ratio lines;
    Ratio branches;
    Ratio functions;
    Ratio instructions;
    Ratio mcdc; ///< Counts the conditions of each Decision.

    Totals& operator+=(const Totals& other);
    bool operator==(const Totals&) const = default;
};

/// Model::binaries[binary].instructions[index].
struct InstructionRef {
    std::uint32_t binary = 0;
    std::uint32_t index = 0;

    auto operator<=>(const InstructionRef&) const = default;
};

/// Why code that the compiler added counts against neither lines nor branches.
enum class Exemption : std::uint8_t { None, LandingPad, StackProtector, StaticGuard };

/// "landing pad" and the like; empty for None.
std::string_view describe(Exemption exemption);

/// An instruction of a binary, run or not. There are millions, so counts and text are kept elsewhere.
struct CodeInstruction {
    std::uint64_t address = 0;
    std::uint32_t file = no_index; ///< In Model::files.
    std::uint32_t line = 0;        ///< 0 if unknown.
    std::uint32_t routine = 0;     ///< In Model::routines. Every instruction has one.
    std::uint32_t execution = 0;   ///< Read it with Binary::execution_of.
    Accesses reads;                ///< `reads.bytes()` is MrSize.
    Accesses writes;               ///< `writes.bytes()` is MwSize.
    std::uint8_t size = 0;
    Flow flow = Flow::Next;
    InstructionClass kind = InstructionClass::System; ///< Integer is DInt and Float is DFp.
    Exemption exemption = Exemption::None;
    std::uint8_t it_state = 0;
    bool thumb = false;
    bool conditional : 1 = false; ///< These four are as in Instruction.
    bool predicated : 1 = false;
    bool repeats : 1 = false;
    bool opens_it_block : 1 = false;

    [[nodiscard]] bool ran() const { return execution != 0; } ///< CovIr.
    [[nodiscard]] std::uint64_t end() const { return address + size; }
};

/// What an instruction did. All 0 if it never ran.
struct Execution {
    std::uint64_t count = 0; ///< Times it was reached.
    /// Times a conditional jump, call or return was taken, or a predicate passed; `count - taken` went the other way.
    /// For a rep, its jumps to itself. Otherwise `count`.
    std::uint64_t taken = 0;
    /// Its self cost. `cost.instructions` is `count` plus the stubs that are charged to it. Self costs add up to
    /// Model::cost.
    Cost cost;
};

/// Taken jumps from one instruction to another of the same binary, a rep's to itself included. A jump that is a tail
/// call is among Model::calls instead.
struct Jump {
    std::uint32_t from = 0; ///< In Binary::instructions.
    std::uint32_t to = 0;
    std::uint64_t taken = 0;
};

struct CpuModel;
struct Target;

/// An ELF file, or code that a guest generated.
struct Binary {
    std::string path; ///< Where it was found; "[generated code]" if it came from no file.
    std::string hash;
    std::string architecture;
    const Target* target = nullptr;
    const CpuModel* cpu = nullptr;
    std::shared_ptr<const ElfFile> elf; ///< Null for generated code, or if the file is gone.
    std::vector<GeneratedCode> generated;
    bool has_lines = false; ///< Whether it has usable debug information.
    bool baseline = false;  ///< It never ran, and is here only because ModelOptions::baselines names it.
    /// By address. Padding is absent, and so are stubs that are charged to their callers.
    /// See also ModelOptions::all_instructions.
    std::vector<CodeInstruction> instructions;
    std::vector<Execution> executions{1};
    std::vector<Jump> jumps; ///< Sorted.
    Cost cost;

    [[nodiscard]] const Execution& execution_of(const CodeInstruction& instruction) const {
        return executions[instruction.execution];
    }
    [[nodiscard]] std::span<const Jump> jumps_from(std::uint32_t index) const;
    /// The index of the instruction that starts at this address, or no_index.
    [[nodiscard]] std::uint32_t find(std::uint64_t address) const;
};

/// A function as the machine has it: one symbol of one binary, with all that was inlined into it.
struct Routine {
    std::string name;   ///< Demangled. Code without a symbol is named by its address, as in "0x4005d0".
    std::string symbol; ///< As linked; the same as `name` if there is none.
    std::uint32_t binary = 0;
    std::uint64_t address = 0;
    std::uint32_t first = 0; ///< Its instructions are Binary::instructions[first, last), and there is at least one.
    std::uint32_t last = 0;
    std::uint32_t file = no_index; ///< Where it is defined.
    std::uint32_t line = 0;
    std::uint64_t calls = 0; ///< The counts of the arcs into it.
    Cost self;
    Cost inclusive;        ///< Never less than `self`, and counted once however it recurses.
    bool in_scope = false; ///< Whether some of its code comes from a file in scope.
};

/// An arc of the call graph. Tail calls are arcs too.
struct CallArc {
    std::optional<InstructionRef> site; ///< Empty for a root: the entry point, a thread or a handler.
    InstructionRef target;
    std::uint32_t caller = no_index; ///< In Model::routines; no_index for a root.
    std::uint32_t callee = 0;
    std::uint64_t count = 0; ///< Never 0.
    Cost inclusive;
};

/// Whether branches are the decisions of the source or those of the machine code.
enum class BranchMode : std::uint8_t { Source, Machine };

/// A decision and how often each of its outcomes came up. All copies of a source decision add up to one branch. A
/// machine decision is one branch in each place, except that the same code linked into several binaries counts once.
/// With BranchMode::Source, only functions that could not be parsed have machine branches.
struct Branch {
    enum class Kind : std::uint8_t {
        Conditional, ///< A jump, call or return. Outcomes: taken, not taken.
        Predicate,   ///< A group of predicated instructions. Outcomes: passed, failed.
        Table,       ///< A switch's jump table. One outcome for each distinct target, by address.
        Condition,   ///< A condition of the source, such as an operand of `&&`. Outcomes: true, false.
        Switch,      ///< A `switch` of the source. One outcome for each group of `case` labels, and for the default.
        Hidden,      ///< A decision that the line does not spell out, as in a macro. Its outcomes have no meaning.
    };

    Kind kind = Kind::Conditional;
    InstructionRef site; ///< In the first binary that has it. Meaningless if from_source().
    std::vector<std::uint64_t> outcomes;

    // The members below are filled in only if from_source().
    std::uint32_t column = 0;        ///< Where it starts on its line, in bytes from 1; 0 if unknown.
    std::string text;                ///< As written, on one line and cut short if long: "n > 0".
    std::vector<std::string> labels; ///< For each outcome: "true", "false", "case 1, case 2" or "default".
    std::vector<bool> undecided;     ///< For each outcome, whether it may have come up although its count is 0.

    [[nodiscard]] bool from_source() const { return kind >= Kind::Condition; }
    [[nodiscard]] bool is_undecided(std::size_t outcome) const {
        return outcome < undecided.size() && undecided[outcome];
    }
    [[nodiscard]] bool reached() const;
    [[nodiscard]] Ratio ratio() const;
};

/// A Boolean expression of two or more conditions, for modified condition/decision coverage (MC/DC).
struct Decision {
    /// One letter for each condition: 'T', 'F', or '-' where short-circuiting skipped it.
    struct TestVector {
        std::string values;
        bool result = false;
        std::uint64_t count = 0; ///< A lower bound on the times that it was seen.
    };

    struct Condition {
        std::string text;
        bool covered = false;   ///< Two test vectors show that it alone changes the result.
        bool undecided = false; ///< Not covered, but vectors that may have been seen would cover it.
        /// If it is not covered, the one or two further test vectors that would cover it.
        std::vector<TestVector> needed;
    };

    std::uint32_t column = 0;
    std::string text;
    std::vector<Condition> conditions; ///< In the order of evaluation.
    std::vector<TestVector> seen;

    [[nodiscard]] Ratio ratio() const;
};

enum class LineState : std::uint8_t { Uncounted, Missed, Partial, Hit, Undecided };

/// A test that ran a line.
struct TestHit {
    std::uint32_t test = 0; ///< In Model::tests.
    std::uint64_t count = 0;
};

struct Line {
    std::uint32_t number = 0; ///< From 1.
    /// False for a line that is in no total and no coverage format, and is here only to show its instructions: a marker
    /// excludes it, or it has no statement of its own. It then has no branches.
    bool counted = false;
    /// The optimised code does not tell whether it ran. Its count is then 0, so it is in the total and is not covered.
    bool undecided = false;
    /// Times it ran, or a lower bound where that was inferred. Never 0 if one of its branches was reached.
    std::uint64_t count = 0;
    std::uint64_t ir = 0;    ///< The self cost of its instructions.
    Ratio instruction_ratio; ///< Its part of Totals::instructions.
    /// Why it has its verdict, if that was inferred or seems to contradict its instructions; otherwise empty. It is a
    /// phrase to follow "ran: ", "missed: " or "undecided: ", such as "the test on line 19 went this way 5 times".
    std::string reason;
    std::vector<Branch> branches;
    std::vector<Decision> decisions;          ///< Those that start on this line.
    std::vector<TestHit> tests;               ///< By test. Empty unless it is counted and ran.
    std::vector<InstructionRef> instructions; ///< Sorted. Optimised code has counted lines with none.

    [[nodiscard]] Ratio branch_ratio() const;
    /// Partial if it ran but an outcome of one of its branches never came up.
    [[nodiscard]] LineState state() const;
};

/// A function as the source has it, with its inlined and out-of-line copies added up. Each template instance is one.
struct Function {
    std::string name;   ///< Demangled.
    std::string symbol; ///< Mangled where the compiler recorded that. Unique in its file.
    std::uint32_t line = 0;
    std::uint32_t end_line = 0;
    std::uint64_t count = 0; ///< Times entered.
    bool undecided = false;  ///< It may have run although `count` is 0, as when it was folded.
    /// Whether its lines are the statements of its source. If not, they are those that the line table happens to have.
    bool parsed = false;
    std::string reason;                  ///< As Line::reason.
    std::vector<std::uint32_t> routines; ///< Its out-of-line copies, in Model::routines.
};

/// A function of which the linker kept no copy in any binary.
struct DiscardedFunction {
    std::string name;
    std::uint32_t file = 0;
    std::uint32_t line = 0;
};

/// A function whose source was found but could not be parsed, so that its lines and branches are the machine code's.
struct UnparsedFunction {
    std::string name;
    std::uint32_t file = 0;
    std::uint32_t line = 0;
    std::string reason; ///< Such as "an `else` without an `if` on line 40".
};

/// Code that an LCOV_EXCL_* or GCOVR_EXCL_* marker takes out of the totals.
struct Exclusion {
    enum class Kind : std::uint8_t { Lines, Branches, Function };

    Kind kind = Kind::Lines;
    std::uint32_t line = 0;     ///< That of the marker, or of its START.
    std::uint32_t end_line = 0; ///< That of its STOP; otherwise the same as `line`.
    std::string justification;  ///< The text after the marker, if any.
};

struct SourceFile {
    /// After --path-map; absolute unless the compiler recorded too little. It has the file system's bytes, UTF-8 or
    /// not.
    std::string path;
    std::string name; ///< For display: relative to Model::root if it is under it.
    /// Whether coverage reports hold it. Only then are the members below filled in, and it has at least one line.
    bool in_scope = false;
    bool found = false; ///< Whether it can be read. If so, no line is past its end.
    bool stale = false; ///< It is newer than a binary that was built from it.
    /// It was not found and has optimised code, so the lines that the optimiser removed are missing from its total.
    bool optimised_without_source = false;
    std::vector<Line> lines;           ///< By number.
    std::vector<Function> functions;   ///< By line. Those that markers exclude are absent.
    std::vector<Exclusion> exclusions; ///< By line.
    Totals totals;
    std::uint64_t ir = 0;

    [[nodiscard]] const Line* find_line(std::uint32_t number) const;
    [[nodiscard]] auto counted_lines() const { return lines | std::views::filter(&Line::counted); }
};

/// Something that the user should hear, as one line.
struct Note {
    enum class Kind : std::uint8_t {
        NothingInScope,
        NoDebugInformation,
        DamagedDebugInformation,
        MissingSources,
        StaleSource,
        EarlierBuild,
        MissingBinary,
        MixedSettings,
        UnbalancedMarker,
        FoldedFunctions,
        UnparsedFunctions,
        UnreadableBaseline,
    };

    Kind kind = Kind::NothingInScope;
    std::string text;
    /// Some of the user's code is in no total because of this, so the totals cannot pass a gate.
    bool incomplete = false;
};

/// A test that `run --tests` or `--test-name` told apart, with all its runs added up.
struct TestResult {
    std::string name;
    std::uint64_t runs = 0;
    Cost cost;
    std::uint64_t lines = 0;     ///< The counted lines that it ran.
    std::uint64_t own_lines = 0; ///< Those of them that no other test ran.
};

/// The deepest use of a stack. Threads and tasks with one name are one entry.
struct DeepestStack {
    struct Frame {
        std::string name;
        std::uint32_t routine = no_index; ///< In Model::routines.
        std::uint64_t bytes = 0;          ///< What it added to the stack, with the calls that are omitted after it.
        std::uint64_t omitted_after = 0;  ///< How many calls of a long chain are left out here.
    };

    StackUse::Kind kind = StackUse::Kind::Main;
    /// "main", "handlers" or the function of a thread or task, and then the `variable` in parentheses if there is one.
    std::string name;
    std::string variable;
    std::uint64_t bytes = 0;
    std::vector<Frame> chain; ///< The outermost call first.
};

struct Model {
    std::vector<std::string> commands; ///< As in Profile.
    std::vector<std::string> settings;
    std::vector<std::string> cpus;
    std::size_t profile_count = 0; ///< 0 if nothing was run, as in `emucov static`.
    bool cache_simulated = false;
    BranchMode branch_mode = BranchMode::Source;
    bool has_optimised_code = false; ///< In scope.
    bool has_baseline = false;
    bool counts_discarded = true; ///< These three are as in ModelOptions.
    bool counts_compiler_code = false;
    bool uses_markers = true;

    std::string root; ///< The working directory if the files in scope are under it, else the folder that they share.
    std::vector<SourceFile> files;            ///< By path.
    std::vector<DiscardedFunction> discarded; ///< Those of the user's sources, by file and line.
    std::vector<UnparsedFunction> unparsed;   ///< By file and line.
    Totals totals;                            ///< Of the files in scope.

    std::vector<Binary> binaries;  ///< By architecture, path and hash, with those of the baseline last.
    std::vector<Routine> routines; ///< By binary and address.
    std::vector<CallArc> calls;    ///< By site, roots first, and then by target.
    Cost cost;                     ///< Of all that ran.

    std::vector<TestResult> tests;    ///< By name.
    std::vector<DeepestStack> stacks; ///< The deepest first.

    std::vector<Note> notes;

    [[nodiscard]] auto files_in_scope() const { return files | std::views::filter(&SourceFile::in_scope); }
    [[nodiscard]] const CodeInstruction& instruction(InstructionRef ref) const {
        return binaries[ref.binary].instructions[ref.index];
    }
    [[nodiscard]] const Execution& execution(InstructionRef ref) const {
        return binaries[ref.binary].execution_of(instruction(ref));
    }
    [[nodiscard]] std::span<const CallArc> calls_from(InstructionRef site) const;
};

} // namespace emucov
