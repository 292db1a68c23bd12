#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace emucov {

/// Where an instruction is: an index into Profile::modules, and a link-time address in that module.
struct Location {
    std::uint32_t module = 0;
    std::uint64_t address = 0;

    auto operator<=>(const Location&) const = default;
};

/// Cachegrind's I1mr, D1mr, D1mw, ILmr, DLmr and DLmw.
struct CacheMisses {
    std::uint64_t first_level_fetches = 0;
    std::uint64_t first_level_reads = 0;
    std::uint64_t first_level_writes = 0;
    std::uint64_t last_level_fetches = 0;
    std::uint64_t last_level_reads = 0;
    std::uint64_t last_level_writes = 0;

    CacheMisses& operator+=(const CacheMisses& other);
    CacheMisses& operator-=(const CacheMisses& other);
    bool operator==(const CacheMisses&) const = default;
};

/// Ir, Dr, Dw, RdBytes, WrBytes and the misses.
struct Cost {
    std::uint64_t instructions = 0;
    std::uint64_t reads = 0;
    std::uint64_t writes = 0;
    std::uint64_t read_bytes = 0;
    std::uint64_t written_bytes = 0;
    CacheMisses misses;

    Cost& operator+=(const Cost& other);
    bool operator==(const Cost&) const = default;
};

/// An instruction that was reached.
struct InstructionCount {
    std::uint64_t address = 0;
    std::uint64_t count = 0; ///< Ir.
    /// Times it took effect: less than `count` where a predicate failed, and for a rep the iterations that touched
    /// memory. Its memory traffic is this times what the decoder says, unless it has an entry in Module::masked.
    std::uint64_t passes = 0;
    std::uint8_t size = 0;
    bool thumb = false;

    bool operator==(const InstructionCount&) const = default;
};

/// Times control went from one instruction to another of the same module by a taken jump, direct or indirect, tail
/// calls included, or from a rep to itself. Calls and returns are not here. A `predicated` branch of any kind was
/// taken `passes` times; any other conditional jump, as often as `taken` says.
struct JumpCount {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    std::uint64_t taken = 0;

    bool operator==(const JumpCount&) const = default;
};

/// How often the condition of a select (see Instruction::selects) was true and false. The condition is the one in the
/// encoding. A select that ran has no entry if the profile is of version 1.
struct SelectCount {
    std::uint64_t address = 0;
    std::uint64_t held = 0;
    std::uint64_t failed = 0;

    bool operator==(const SelectCount&) const = default;
};

/// How often a range check, which compares a register with a small constant, found one value there. The constant plus 1
/// stands for all greater values.
struct CheckCount {
    std::uint64_t address = 0;
    std::uint64_t value = 0;
    std::uint64_t count = 0;

    bool operator==(const CheckCount&) const = default;
};

/// The memory traffic of all executions of an instruction whose accesses depend on a mask or a predicate register.
struct MaskedTraffic {
    std::uint64_t address = 0;
    std::uint64_t reads = 0;
    std::uint64_t writes = 0;
    std::uint64_t read_bytes = 0;
    std::uint64_t written_bytes = 0;

    bool operator==(const MaskedTraffic&) const = default;
};

struct MissCount {
    std::uint64_t address = 0;
    CacheMisses misses;

    bool operator==(const MissCount&) const = default;
};

/// Consecutive instructions that came from no file.
struct GeneratedCode {
    std::uint64_t address = 0;
    std::vector<std::uint8_t> bytes;

    bool operator==(const GeneratedCode&) const = default;
};

/// An ELF file that was mapped, or code that the guest made. Its lists are sorted by address, without repeats.
struct Module {
    std::string path; ///< Absolute; empty for generated code.
    std::string hash; ///< Of the file, or of the generated code. Modules with one hash are one module.
    std::string architecture;
    std::string cpu; ///< One of the CPUs that ran it, which tells the report how to decode it.
    std::vector<InstructionCount> instructions;
    std::vector<JumpCount> jumps;
    std::vector<MissCount> misses;
    std::vector<GeneratedCode> generated;
    std::vector<SelectCount> selects;
    std::vector<MaskedTraffic> masked;
    std::vector<CheckCount> checks;

    bool operator==(const Module&) const = default;
};

/// An arc of the call graph: a call, or a jump to the start of a function.
struct Call {
    /// The calling instruction. Empty for a root: the entry point, a thread, a handler or a coroutine.
    std::optional<Location> site;
    /// If `site` is in a PLT stub or a veneer, the instruction that called or jumped to the stub.
    std::optional<Location> origin;
    Location callee;
    std::uint64_t count = 0;
    /// The cost of the callee and all that it called. Only its outermost activation on a stack is charged, so the
    /// arcs into a function add up to its inclusive cost, however it recurses.
    Cost inclusive;

    bool operator==(const Call&) const = default;
};

/// The part of a stub instruction's count, which its module also holds, that is due to one calling instruction.
struct StubCount {
    Location origin;
    Location instruction;
    std::uint64_t count = 0;
    CacheMisses misses;

    bool operator==(const StubCount&) const = default;
};

/// Consecutive instructions that one test ran equally often. `count` and `passes` are as in InstructionCount.
struct RangeCount {
    std::uint64_t address = 0;
    std::uint64_t size = 0; ///< In bytes.
    std::uint64_t count = 0;
    std::uint64_t passes = 0;

    bool operator==(const RangeCount&) const = default;
};

/// The part of a module's counts that is due to one test. Its lists are sorted.
struct TestModule {
    std::uint32_t module = 0;
    std::vector<RangeCount> ranges; ///< They may overlap, and then their counts add up.
    std::vector<JumpCount> jumps;
    std::vector<SelectCount> selects;

    bool operator==(const TestModule&) const = default;
};

/// What ran during one test. The modules' own counts include it.
struct TestCounts {
    std::string name;
    std::uint64_t runs = 0;
    Cost cost;
    std::vector<TestModule> modules; ///< Sorted. Installed libraries without debug information are left out.

    bool operator==(const TestCounts&) const = default;
};

/// The deepest use of a stack. Of stacks that have the same kind, variable and number and whose chains start alike,
/// such as those of one thread in several runs, only the deepest is kept.
struct StackUse {
    enum class Kind : std::uint8_t { Main, Thread, Handlers };

    struct Entry {
        Location function;
        std::uint64_t depth = 0; ///< The bytes that were in use when it was called.

        auto operator<=>(const Entry&) const = default;
    };

    static constexpr std::size_t outer_calls_kept = 16;
    static constexpr std::size_t inner_calls_kept = 48;

    Kind kind = Kind::Main;
    std::string variable; ///< On bare metal, the symbol of the array that holds the stack, if there is one.
    std::uint64_t bytes = 0;
    std::vector<Entry> chain;  ///< The calls that were open at that point, the outermost first.
    std::uint64_t omitted = 0; ///< How many calls of a long chain are left out after the first `outer_calls_kept`.
    std::uint64_t number = 0;  ///< How many threads or tasks started in the same function before this one.

    bool operator==(const StackUse&) const = default;
};

/// The raw counts of one process, or of several merged. It holds no environment variables.
struct Profile {
    std::vector<std::string> commands; ///< The programs that ran, without their arguments; sorted.
    /// How counts were taken where that changes their meaning, such as "--D1=32768,8,64" or
    /// "--toggle-collect=parse"; sorted.
    std::vector<std::string> settings;
    std::vector<Module> modules;  ///< Sorted by hash.
    std::vector<Call> calls;      ///< Sorted by site, origin and callee.
    std::vector<StubCount> stubs; ///< Sorted by origin and instruction.
    bool cache_simulated = false;
    std::vector<std::string> cpus; ///< The CPU models that the programs ran on, as `--cpu` names them; sorted.
    std::vector<TestCounts> tests; ///< Sorted by name.
    std::vector<StackUse> stacks;  ///< Sorted.

    bool operator==(const Profile&) const = default;
};

} // namespace emucov
