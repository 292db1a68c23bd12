#pragma once

#include "loader/debug_info.hpp"
#include "report/model/copies.hpp"
#include "report/source/flow_graph.hpp"
#include "report/source/results.hpp"
#include "report/verdicts/machine_graph.hpp"

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace emucov {

/// What the machine code of one copy of a function says about one node of its source. "Own" code is the code that is
/// not part of a function inlined into the node.
struct NodeEvidence {
    std::uint64_t max_count = 0;            ///< The most times that one of its instructions took effect.
    std::uint64_t max_own_count = 0;        ///< The same for its own instructions, but for jumps that only end a block.
    std::uint64_t max_store_count = 0;      ///< The same for its stores.
    std::uint64_t max_call_count = 0;       ///< The same for its calls.
    std::uint64_t max_predicated_count = 0; ///< The same for its predicated instructions.
    std::uint64_t max_mark_count = 0;       ///< The most times that control passed its statement mark (see Row).
    std::uint64_t max_inside_count = 0;     ///< As max_own_count, for the instructions placed within its text.
    bool has_code = false;
    bool has_inlined_code = false;
    bool inlined_code_ran = false;
    bool has_own_code = false;
    bool has_unused_code = false; ///< One of its instructions was never reached.
    bool has_mark = false;
    bool has_store = false;
    bool has_masked_off_store = false;
    bool has_guarded_load = false; ///< A load within its text ran, and cannot have done so on speculation.
    bool has_call = false;         ///< Outside any code that was inlined into it.
    bool has_branch = false;       ///< The same for a conditional or indirect jump.
    bool has_select = false;
    bool has_doubtful_test = false;   ///< A jump of it may test another condition of its decision, or several.
    bool shares_place = false;        ///< Without columns, its jumps cannot be told from others of its decision.
    bool is_compiled_handler = false; ///< It is a `catch`, and the copy has code that catches.
    bool may_catch = false;           ///< It is a `catch`, and one ran that cannot be told from it.
    bool has_hidden_branch = false;   ///< It has a jump that is no decision of the source, such as a check of bounds.
    bool has_code_elsewhere = false;  ///< It uses a Rust macro, whose code has the lines of its definition.
    bool is_dispatched = false;       ///< Its jumps have become part of another fork's dispatch.
    /// It is an outcome, and the selects of its condition never went this way, or the inlined call that it tests never
    /// returned such a value.
    bool is_refuted = false;
    bool is_confirmed = false; ///< It is an outcome, and the inlined call that it tests returned such a value.
    bool is_dead = false;      ///< It is an outcome, and the optimiser has removed its arm.
    bool has_inlined = false;  ///< A call of it was inlined, though perhaps to nothing.
    bool has_inlined_call = false;
    bool has_inlined_branch = false;
    /// It calls a function that cannot compile to nothing, or with GCC writes through a pointer. So it must have code
    /// or a statement mark wherever it can run.
    bool needs_code = false;
    bool may_not_return = false; ///< A call of it returned less often than it was made.
    bool never_returns = false;  ///< It calls a function such as `abort`, and decides nothing.

    /// Whether any of its code took effect, or control passed its statement mark.
    [[nodiscard]] bool has_run() const { return max_count != 0 || max_mark_count != 0; }
    /// Whether GCC marked its start, and control never passed that statement mark.
    [[nodiscard]] bool was_skipped() const { return has_mark && max_mark_count == 0; }
    /// Whether it was vectorised under a mask, and no lane ever stored. Its arithmetic has then run on speculation.
    [[nodiscard]] bool was_masked_off() const { return has_masked_off_store && max_store_count == 0; }
    [[nodiscard]] bool has_anchor() const { return has_call || has_branch || has_inlined_anchor(); }
    [[nodiscard]] bool has_inlined_anchor() const { return has_inlined_call || has_inlined_branch; }
};

/// The machine code of one copy of a function, laid over the graph of its source.
struct CopyEvidence {
    /// Values of Anchor::node for calls that belong to no one node.
    static constexpr std::uint32_t any_call = no_node - 1; ///< LLVM merged several calls, and dropped their lines.
    static constexpr std::uint32_t split_part_call =
        no_node - 2; ///< GCC split the function, and this calls the part that it split off.

    struct Anchor {
        std::uint32_t index = 0;            ///< In the FunctionCode.
        std::uint32_t node = no_node;       ///< no_node if it tells nothing about the source.
        std::uint32_t written_in = no_node; ///< For a conditional jump, the node that the line table names.
        bool own = false;                   ///< It is not part of a function that was inlined into the node.
        bool is_call = false;
        bool in_macro = false;
        bool is_borrowed = false; ///< It lies in another copy, but may be a tail that this one shares.
        /// For the jump of a condition, whether it is taken if that is true; empty if its comparison does not show.
        std::optional<bool> polarity;
        std::string_view callee; ///< As MachineGraph::callee(), if some node of the copy names that function.
    };

    /// Jumps that together sort one value by comparing it with constants; see dispatch.cpp.
    struct Dispatch {
        /// An arc that leaves the group and was taken.
        struct Exit {
            MachineGraph::Arc arc;
            /// For each class of values that may have taken it, the outcome of each of the forks.
            std::vector<std::vector<std::uint32_t>> classes;
        };

        std::uint32_t head = 0;           ///< The first jump.
        std::vector<std::uint32_t> forks; ///< The anchors of all the jumps have the first as their node.
        std::vector<std::uint32_t> jumps; ///< Sorted.
        std::vector<Exit> exits;
    };

    /// An instruction of a node, or a statement mark: the line-table row that GCC leaves where a statement began.
    struct Row {
        std::uint32_t index = 0;
        std::uint32_t node = 0;
        bool is_mark = false;
    };

    /// A decision that is no jump: a conditional move or set, or a group of predicated instructions.
    struct Select {
        std::uint32_t index = 0;
        std::uint32_t node = 0;
        std::uint64_t held = 0; ///< Both are 0 if the profile does not have them.
        std::uint64_t failed = 0;
        bool in_macro = false;
        bool has_polarity = false; ///< If so, `held` counts the times that the source's condition was true.
        /// Whether `held` and `failed` may include runs in which the source's condition went the other way.
        std::array<bool, 2> is_too_high{};
    };

    /// A switch that is no jump, and the outcomes for the values that its range check found.
    struct CheckedSwitch {
        std::uint32_t node = 0;
        std::uint64_t total = 0;
        std::map<std::uint32_t, std::uint64_t> outcomes;
    };

    const FlowGraph* graph = nullptr; ///< Null if the function was not parsed; the rest is then empty.
    std::vector<NodeEvidence> nodes;
    std::vector<Anchor> anchors; ///< All that lie in the copy, by index.
    std::vector<Row> rows;       ///< By index. Empty if the machine code never ran.
    std::vector<Select> selects;
    std::vector<Select> stray_selects; ///< Those that are placed at a statement, which is then their node.
    std::vector<Dispatch> dispatches;  ///< By head.
    std::vector<CheckedSwitch> checked_switches;
    Language language = Language::Other;
    bool from_gcc = false;
    bool optimised = false;
    /// The copy that holds its code: itself, unless it is a part that GCC split off and then inlined back.
    std::uint32_t holder = 0;
    std::uint32_t call_node = no_node; ///< The node of the parent's graph that it was inlined into.

    [[nodiscard]] const Anchor* anchor_at(std::uint32_t index) const;
    /// The fork from which a straight run of nodes leads to this one; no_node if there is none nearby.
    [[nodiscard]] std::uint32_t guard_of(std::uint32_t node) const;
};

/// Where the source of a copy is. Files are indices into the SourceCatalog.
struct CopySource {
    const FlowGraph* graph = nullptr;
    std::uint32_t file = no_index;
    std::uint32_t line = 0; ///< Of its declaration.
    std::uint32_t call_file = no_index;
    std::string_view name;
    const std::vector<bool>* calls_out_of_line = nullptr; ///< As in ParsedFunction.
    std::function<const SourceValues&()> values;          ///< They are found when first needed.
};

/// The evidence for each copy of a compiled function. `statements` are its rows that start a statement.
std::vector<CopyEvidence> gather_evidence(const MachineGraph& machine, const CompiledFunction& compiled,
                                          const DebugUnit& unit, const CopyFinder& finder,
                                          std::span<const CopySource> sources, std::span<const Statement> statements);

} // namespace emucov
