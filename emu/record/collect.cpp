#include "emu/record/collect.hpp"

#include "profile/merge.hpp"
#include "support/files.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace emucov {
namespace {

Module module_for(const CodeMap::Source& source, std::string_view architecture, std::string_view cpu) {
    Module module{.architecture = std::string(architecture), .cpu = std::string(cpu)};
    if (source.file != nullptr) {
        module.path = source.file->path().string();
        module.hash = source.file->hash();
        return module;
    }
    std::string identity(architecture);
    for (const auto& [address, bytes] : source.generated) {
        if (module.generated.empty() ||
            module.generated.back().address + module.generated.back().bytes.size() != address) {
            module.generated.push_back({address});
        }
        std::ranges::copy(bytes, std::back_inserter(module.generated.back().bytes));
        identity += fmt::format("{:x},{}:{}", address, bytes.size(), bytes);
    }
    module.hash = content_hash({reinterpret_cast<const std::uint8_t*>(identity.data()), identity.size()});
    return module;
}

/// Blocks are visited in the order of their addresses, and overlap where a jump enters the middle of one. So an entry
/// belongs at the end of the list or near it. If its place is further back, `normalize` sorts the list.
void add_in_order(std::vector<InstructionCount>& list, const InstructionCount& entry) {
    constexpr std::ptrdiff_t near = 512;
    if (list.empty() || list.back().address < entry.address) {
        list.push_back(entry);
        return;
    }
    const auto place = std::ranges::lower_bound(list.end() - std::min(near, std::ssize(list)), list.end(),
                                                entry.address, {}, &InstructionCount::address);
    if (place != list.end() && place->address == entry.address && place->size == entry.size &&
        place->thumb == entry.thumb) {
        place->count += entry.count;
        place->passes += entry.passes;
    } else {
        list.insert(place, entry);
    }
}

void add_instruction(Profile& profile, const Block& block, const BlockInstruction& instruction) {
    const auto [index, address] = block.location_of(instruction);
    Module& module = profile.modules[index];
    const RareCounts& rare = instruction.rare_counts();
    if (instruction.has_rare && rare.misses != CacheMisses{}) {
        module.misses.push_back({address, rare.misses});
    }
    const std::uint64_t count = block.count + rare.count;
    if (count == 0) {
        return;
    }
    add_in_order(module.instructions,
                 {address, count, instruction.skippable ? rare.passes : count, instruction.size, block.state.thumb});
    if (instruction.selects) {
        module.selects.push_back({address, rare.passes, count - std::min(count, rare.passes + rare.traps)});
    }
    if (instruction.masked) {
        const auto& [accesses, bytes] = rare.masked;
        module.masked.push_back({address, accesses[0], accesses[1], bytes[0], bytes[1]});
    }
}

void add_block(Profile& profile, const Block& block) {
    for (const BlockInstruction& instruction : block.instructions()) {
        add_instruction(profile, block, instruction);
    }
    if (block.instruction_count == 0) {
        return;
    }
    const BlockInstruction& last = block.last_instruction();
    const RareCounts& rare = last.rare_counts();
    if (const auto jump = direct_jump_of(block, block.count + rare.count, rare.passes, block.taken)) {
        profile.modules[block.location_of(last).module].jumps.push_back(*jump);
    }
}

void add_blocks(Profile& profile, const StableVector<Block>& blocks) {
    std::vector<std::pair<std::uint64_t, const Block*>> by_address;
    by_address.reserve(blocks.size());
    std::vector<std::size_t> instructions(profile.modules.size());
    for (const Block& block : blocks) {
        if (block.complete) {
            by_address.emplace_back(block.begin, &block);
        }
        if (block.file != nullptr) {
            instructions[block.module] += block.instruction_count;
        }
    }
    for (std::size_t module = 0; module < instructions.size(); ++module) {
        profile.modules[module].instructions.reserve(instructions[module]);
    }
    std::ranges::stable_sort(by_address, {}, [](const auto& each) { return each.first; });
    // In this order the blocks are all over the heap, so they and then their instructions are fetched in advance.
    constexpr std::size_t ahead = 8;
    for (std::size_t index = 0; index < by_address.size(); ++index) {
        if (index + 2 * ahead < by_address.size()) {
            __builtin_prefetch(by_address[index + 2 * ahead].second);
            __builtin_prefetch(&by_address[index + 2 * ahead].second->state);
            __builtin_prefetch(by_address[index + ahead].second->first_instruction);
        }
        add_block(profile, *by_address[index].second);
    }
}

std::optional<Location> end_of(const Block* block) {
    if (block == nullptr || block->instruction_count == 0) {
        return std::nullopt;
    }
    return block->location_of(block->last_instruction());
}

void add_edge(Profile& profile, const Edge& edge) {
    const Block& from = *edge.from->block;
    const Block& to = *edge.to;
    if (to.instruction_count == 0 && to.file == nullptr) {
        return;
    }
    const std::optional<Location> site = end_of(&from);
    if (edge.calls > 0 || edge.inclusive.instructions > 0) {
        profile.calls.push_back({site, end_of(edge.from->origin), to.location(), edge.calls, edge.inclusive_cost()});
    }
    if (const auto jump = indirect_jump_of(edge, edge.jumps)) {
        profile.modules[site->module].jumps.push_back(*jump);
    }
}

void add_stub_visits(Profile& profile, const BranchSite& branch_site) {
    if (branch_site.origin == nullptr || branch_site.visits == 0) {
        return;
    }
    const std::span<const BlockInstruction> instructions = branch_site.block->instructions();
    for (std::size_t index = 0; index < instructions.size(); ++index) {
        profile.stubs.push_back({*end_of(branch_site.origin), branch_site.block->location_of(instructions[index]),
                                 branch_site.visits, branch_site.misses_of(index)});
    }
}

} // namespace

std::optional<JumpCount> direct_jump_of(const Block& block, std::uint64_t count, std::uint64_t passes,
                                        std::uint64_t taken) {
    if (!block.repeats && (block.flow != Flow::Jump || !block.direct)) {
        return std::nullopt;
    }
    const BlockInstruction& last = block.last_instruction();
    if (block.conditional || block.repeats) {
        count = last.skippable && !block.repeats ? passes : taken;
    }
    const std::uint64_t from = block.location_of(last).address;
    const std::uint64_t to = block.repeats ? from : block.target - (last.generated ? 0 : block.bias);
    return count > 0 ? std::optional(JumpCount{from, to, count}) : std::nullopt;
}

std::optional<JumpCount> indirect_jump_of(const Edge& edge, std::uint64_t jumps) {
    const Block& from = *edge.from->block;
    const Block& to = *edge.to;
    // Direct jumps are counted in their blocks.
    if (jumps == 0 || (from.direct && (from.flow == Flow::Jump || to.begin == from.end))) {
        return std::nullopt;
    }
    const Location site = *end_of(&from);
    const bool both_generated =
        from.last_instruction().generated && to.instruction_count > 0 && to.first_instruction->generated;
    if (site.module != to.location().module && !both_generated) {
        return std::nullopt;
    }
    return JumpCount{site.address, to.location().address, jumps};
}

Profile collect_profile(const StableVector<Block>& blocks, CallTracker& graph, const RangeChecks& checks,
                        const CodeMap& code, std::vector<TestCounts> tests, std::string_view architecture,
                        std::string_view cpu) {
    Profile profile{.cpus = {std::string(cpu)}, .tests = std::move(tests), .stacks = graph.stacks().results()};
    for (const CodeMap::Source& source : code.sources()) {
        profile.modules.push_back(module_for(source, architecture, cpu));
    }
    add_blocks(profile, blocks);
    checks.add_to(profile);
    profile.calls.reserve(graph.edges().all().size());
    graph.with_open_calls_charged([&] {
        for (const Edge& edge : graph.edges().all()) {
            add_edge(profile, edge);
        }
    });
    for (const BranchSite& branch_site : graph.edges().sites()) {
        add_stub_visits(profile, branch_site);
    }
    normalize(profile);
    return profile;
}

} // namespace emucov
