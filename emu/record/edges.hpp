#pragma once

#include "emu/codegen/routes.hpp"
#include "emu/record/block.hpp"
#include "profile/profile.hpp"

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <vector>

namespace emucov {

/// What a call stack has spent so far.
struct Spent {
    Traffic traffic;
    std::uint64_t instructions = 0;
    CacheMisses misses;
};

/// A place that is called.
struct Callee {
    bool active = false;  ///< It has a frame on the stack that is running.
    bool toggles = false; ///< `--toggle-collect` names it.
};

/// A way from the end of one block to the start of another, where that may matter to the call graph.
struct alignas(64) Edge {
    /// What the symbols say of it.
    enum class Kind : std::uint8_t {
        Call,
        Local,   ///< Within a function, even if by a call instruction, as Thumb-1's long branches are.
        Entry,   ///< A jump to the start of a function.
        Foreign, ///< A jump into the middle of another function.
        Unnamed, ///< A jump between places that no symbol covers.
    };

    // The usual call and its return touch only the first two cache lines.
    codegen::Comeback comeback;
    Callee* callee = nullptr; ///< If it is a Call or an Entry.
    Junction* stub = nullptr; ///< If it leads into a stub: that stub's block, as this edge's caller uses it.
    std::uint64_t calls = 0;
    std::uint64_t jumps = 0;
    Kind kind = Kind::Call;
    Block* to = nullptr;
    Junction* from = nullptr;
    /// The stack's running total is subtracted from this when a call starts, and added when it ends.
    Spent inclusive;
};

/// The end of a block, with the edges that have left it. A stub's block has one for each block that led to the stub.
struct Junction {
    /// Null if control has never gone there.
    [[nodiscard]] Edge* edge_to(const Block& to) const {
        if (latest_block == &to) {
            return latest_edge;
        }
        return table.empty() ? nullptr : table[slot_for(to)].second;
    }

    [[nodiscard]] std::size_t slot_for(const Block& to) const {
        const std::size_t mask = table.size() - 1;
        std::size_t index = to.number & mask;
        while (table[index].first != &to && table[index].first != nullptr) {
            index = (index + 1) & mask;
        }
        return index;
    }

    // Most junctions have one edge, or one since the dynamic linker bound them. The others are found by open
    // addressing.
    const Block* latest_block = nullptr;
    Edge* latest_edge = nullptr;
    std::vector<std::pair<const Block*, Edge*>> table;
    std::uint32_t edge_count = 0;
    const Block* block = nullptr;
    const Block* origin = nullptr;
    std::uint64_t visits = 0;        ///< If it has an origin.
    std::vector<CacheMisses> misses; ///< Likewise, for each step.
};

/// All the edges of a run.
class Edges {
public:
    using Predicate = std::function<bool(const Block& callee)>;

    explicit Edges(Predicate toggles) : toggles_(std::move(toggles)) {}

    Junction& junction_of(Block& block) {
        if (block.junction == nullptr) [[unlikely]] {
            block.junction = &add_junction(block, nullptr);
        }
        return *block.junction;
    }

    Edge& between(Junction& from, Block& to);

    [[nodiscard]] std::deque<Edge>& all() { return edges_; }
    [[nodiscard]] std::deque<Junction>& junctions() { return junctions_; }

private:
    Junction& add_junction(const Block& block, const Block* origin);
    Edge& add_edge(Junction& from, Block& to);

    Predicate toggles_;
    std::deque<Edge> edges_;
    std::deque<Junction> junctions_;
    std::map<std::pair<const Block*, const Block*>, Junction*> stub_junctions_; ///< By block and origin.
    std::deque<Callee> callees_; ///< Close together, as every call looks at one.
    std::map<Location, Callee*> callees_by_location_;
};

} // namespace emucov
