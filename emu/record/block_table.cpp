#include "emu/record/block_table.hpp"

#include "emu/record/recorder.hpp"
#include "emu/unicorn/abi/tcg.hpp"
#include "loader/mapped_file.hpp"

#include <algorithm>

namespace emucov {
namespace {

/// How many versions of the generated code at one address the profile keeps exactly.
constexpr std::uint32_t most_exact_versions = 64;
constexpr std::size_t chunk_instructions = 32 * tcg::TCG_MAX_INSNS;

bool same_code(const Block& left, const Block& right) {
    const auto key = [](const Block& block) {
        return std::make_tuple(block.fingerprint, block.begin, block.end, block.file, block.bias, block.state,
                               block.entry_check, block.shared, block.hooked, block.lowers_stack, block.stack_depth);
    };
    return key(left) == key(right);
}

/// Whether a direct jump can only be a branch within a function.
bool stays_in_function(const Block& block, const CodeMap::Mapping& there) {
    if (there.file != block.file) {
        return false;
    }
    if (there.file == nullptr) {
        return true;
    }
    const std::uint64_t target = block.target - there.bias;
    if (there.file->is_stub(target)) {
        return false;
    }
    return !there.file->is_function_entry(target) ||
           there.file->function_at(target) == there.file->function_at(block.last_instruction().address - block.bias);
}

Block::Transfer transfer_of(const Block& block, const CodeMap& code) {
    if (block.stub) {
        return Block::Transfer::Stub;
    }
    switch (block.flow) {
    case Flow::Call:
        return Block::Transfer::Call;
    case Flow::Return:
        return Block::Transfer::Return;
    case Flow::Jump:
        return block.direct && stays_in_function(block, code.mapping_at(block.target)) ? Block::Transfer::None
                                                                                       : Block::Transfer::Jump;
    case Flow::Next:
        break;
    }
    return Block::Transfer::None;
}

} // namespace

BlockTable::BlockTable(Engine& engine, Decoder& decoder, CodeMap& code, Recorder& recorder, bool bare_metal)
    : engine_(engine), decoder_(decoder), code_(code), recorder_(recorder), bare_metal_(bare_metal),
      copied_code_(engine.memory(), code) {}

Block& BlockTable::unreachable_block(std::uint64_t address) {
    start_new_block(address, false);
    Block& first = intern_last_block();
    first.complete = true;
    return first;
}

void BlockTable::add_breakpoint(std::uint64_t address) {
    breakpoints_.insert(address);
    engine_.forget_code(address, address + 1);
}

void BlockTable::remove_breakpoint(std::uint64_t address) {
    breakpoints_.erase(address);
    // The block before the address goes too, since it may have been split there.
    engine_.forget_code(address - std::min<std::uint64_t>(address, 1), address + 1);
}

void BlockTable::start_new_block(std::uint64_t address, bool replay) {
    if (blocks_.empty() || blocks_.back().complete) {
        blocks_.emplace_back();
    }
    if (free_instructions_.size() < tcg::TCG_MAX_INSNS) {
        free_instructions_ = {
            instruction_chunks_.emplace_back(std::make_unique<BlockInstruction[]>(chunk_instructions)).get(),
            chunk_instructions};
    }
    __builtin_prefetch(&first_blocks_[repeatable_random(address) & (first_blocks_.size() - 1)]); // For `end_block`.
    __builtin_prefetch(&free_instructions_[16], 1);
    __builtin_prefetch(&free_instructions_[20], 1);
    const CodeMap::Mapping mapping = code_.mapping_at(address);
    mapping_end_ = mapping.end;
    block_ = &(blocks_.back() = Block());
    block_->place(address, mapping);
    block_->first_instruction = free_instructions_.data();
    block_->state = engine_.decode_state();
    const Region* region = engine_.memory().region_at(address);
    if (region == nullptr || (!region->shared && region->end <= address + Instruction::longest_size)) {
        region = engine_.memory().region_at(address + Instruction::longest_size);
    }
    block_->shared = region != nullptr && region->shared;
    if (!engine_.driver().can_execute(block_->state)) {
        block_->entry_check = Block::EntryCheck::CannotExecute;
    } else if (replay) {
        block_->entry_check = Block::EntryCheck::Replay;
    } else if (breakpoints_.contains(address)) {
        block_->entry_check = Block::EntryCheck::Breakpoint;
    }
}

void BlockTable::begin_block(std::uint64_t address, bool replay) {
    if (known_ != nullptr) {
        block_ = known_;
    } else {
        if (bare_metal_) {
            copied_code_.identify(address);
        }
        start_new_block(address, replay);
        block_->hooked = !replay && recorder_.is_hooked(*block_);
    }
    const GuestMemory& memory = engine_.memory();
    executable_end_ = address;
    while (executable_end_ < address + 2 * memory.page_size()) {
        const Region* region = memory.region_at(executable_end_);
        if (region == nullptr || region->device || (region->permissions & may_execute) == 0 ||
            (region->shared && !block_->shared)) {
            break;
        }
        executable_end_ = region->end;
    }
    translated_ = 0;
    state_ = block_->state;
    decoded_hash_ = 0;
    recorder_.begin_block(*block_);
}

Bytes BlockTable::executable_bytes(std::uint64_t address) const {
    return {engine_.memory().host(address),
            std::min<std::uint64_t>(Instruction::longest_size, executable_end_ - address)};
}

const Instruction& BlockTable::begin_instruction(std::uint64_t address) {
    const Bytes bytes = executable_bytes(address);
    decoded_ = decoder_.decode(bytes, address, state_);
    if (decoded_.target && *decoded_.target < engine_.memory().limit()) {
        __builtin_prefetch(engine_.memory().host(*decoded_.target)); // It may be the next to be translated.
    }
    if (known_ == nullptr) {
        const bool masked = decoded_.access_mask != 0;
        // A translation that was discarded may have left RareCounts here. Their counts are still zero, and they are
        // used again.
        RareCounts* const rare = current().has_rare ? current().rare : nullptr;
        current() = {.own_accesses = masked ? FixedAccesses{} : FixedAccesses{decoded_.reads, decoded_.writes},
                     .address = address,
                     .condition = decoded_.condition,
                     .size = decoded_.size,
                     .masked = masked,
                     .skippable = decoded_.repeats,
                     .selects = decoded_.selects && !decoded_.predicated && !decoded_.unsupported};
        if (rare != nullptr) {
            current().attach(*rare);
        }
    }
    if (block_->file == nullptr) {
        note_shape();
    }
    recorder_.begin_instruction(current(), decoded_, {bytes.data(), executable_end_ - address});
    if (decoded_.unsupported) {
        cannot_translate();
    }
    if (bare_metal_ && decoded_.kind == InstructionClass::System && !decoded_.opens_it_block) {
        engine_.emit<&BlockTable::note_system_instruction>(*this, current());
    }
    return decoded_;
}

void BlockTable::note_shape() {
    const Instruction& each = decoded_;
    for (const std::uint64_t fact : std::initializer_list<std::uint64_t>{
             each.size, each.reads.count, each.reads.size, each.writes.count, each.writes.size, each.access_mask,
             each.target.value_or(0), static_cast<std::uint64_t>(each.flow), static_cast<std::uint64_t>(each.kind),
             each.condition, each.conditional, each.predicated, each.selects, each.repeats, each.valid}) {
        decoded_hash_ = repeatable_random(decoded_hash_ ^ fact);
    }
}

/// A JIT compiler may rewrite the code at one address without end. Past a limit, versions that have the same shape
/// share a Block. Their counts and traffic stay exact, but the report disassembles the first of them.
std::uint64_t BlockTable::fingerprint_of(const Block& block) const {
    const auto versions = block.file == nullptr && !block.shared ? versions_.find(block.begin) : versions_.end();
    if (versions != versions_.end() && versions->second >= most_exact_versions && block.instruction_count > 0) {
        return repeatable_random(decoded_hash_ ^ block.begin);
    }
    return block.fingerprint_in(engine_.memory());
}

void BlockTable::cannot_translate() {
    engine_.emit<&BlockTable::refuse>(*this, current());
}

void BlockTable::condition_passed(unsigned condition) {
    // A plain conditional jump needs no count of passes, because the block that follows it shows the outcome.
    if (decoded_.conditional && !decoded_.predicated) {
        return;
    }
    current().skippable = true;
    current().condition = static_cast<std::uint8_t>(condition);
    recorder_.instrument_pass(current());
}

bool BlockTable::end_instruction(std::uint64_t end, bool last) {
    recorder_.end_instruction(current(), decoded_);
    // QEMU's length is used, except for the last instruction, which QEMU may have rejected before reading all of it.
    BlockInstruction& done = current();
    const std::uint64_t size = last && decoded_.valid ? decoded_.size : end - done.address;
    done.size = static_cast<std::uint8_t>(std::clamp<std::uint64_t>(size, 1, executable_bytes(done.address).size()));
    ++translated_;
    // A fetch fault abandons the translation of the whole block. So an instruction that may reach past executable
    // memory starts a block of its own, and the instructions before it still run.
    const bool must_end =
        decoded_.flow != Flow::Next || end + Instruction::longest_size > executable_end_ || end >= mapping_end_;
    const bool splits = !must_end && !last && breakpoints_.contains(end);
    if (splits) {
        engine_.emit<&BlockTable::note_split>(*this, done);
    }
    return must_end || splits;
}

bool BlockTable::end_block() {
    if (std::exchange(known_, nullptr) != nullptr) {
        return true;
    }
    Block& block = *block_;
    block.instruction_count = translated_;
    block.end = block.last_instruction().address + block.last_instruction().size;
    if (Block& first = intern_last_block(); &first != &block) {
        known_ = &first;
        return false;
    }
    complete(block);
    if (block.file == nullptr) {
        ++versions_[block.begin];
    }
    free_instructions_ = free_instructions_.subspan(block.instruction_count);
    return true;
}

codegen::BlockPlan BlockTable::plan() {
    return recorder_.plan(*block_);
}

Block& BlockTable::intern_last_block() {
    const auto slot_for = [this](std::uint32_t hash, const auto& is_wanted) -> KnownBlock& {
        for (std::size_t index = hash;; ++index) {
            KnownBlock& known = first_blocks_[index & (first_blocks_.size() - 1)];
            if (known.number == 0 || (known.hash == hash && is_wanted(blocks_[known.number - 1]))) {
                return known;
            }
        }
    };
    if (4 * blocks_.size() > 3 * first_blocks_.size()) {
        for (const KnownBlock& known :
             std::exchange(first_blocks_, std::vector<KnownBlock>(2 * first_blocks_.size()))) {
            if (known.number != 0) {
                slot_for(known.hash, [](const Block&) { return false; }) = known;
            }
        }
    }
    Block& block = blocks_.back();
    block.fingerprint = fingerprint_of(block);
    const auto hash = static_cast<std::uint32_t>(repeatable_random(block.begin));
    KnownBlock& known = slot_for(hash, [&](const Block& other) { return other.begin == block.begin; });
    if (known.number == 0) {
        known = {hash, static_cast<std::uint32_t>(blocks_.size())};
        return block;
    }
    if (Block& first = blocks_[known.number - 1]; same_code(first, block)) {
        return first;
    }
    for (auto [later, end] = later_blocks_.equal_range(block.fingerprint); later != end; ++later) {
        if (same_code(*later->second, block)) {
            return *later->second;
        }
    }
    return *later_blocks_.emplace(block.fingerprint, &block)->second;
}

void BlockTable::complete(Block& block) {
    // Comparing code with its file would otherwise keep each page in memory twice: as the guest's, and as the file's.
    constexpr std::uint32_t blocks_between_releases = 256;
    if (blocks_.size() % blocks_between_releases == 0) {
        MappedFile::release_large_files();
    }
    const Bytes in_file = block.file != nullptr ? block.file->bytes_at(block.begin - block.bias) : Bytes();
    const Bytes whole(engine_.memory().host(block.begin), block.end - block.begin);
    const bool is_unchanged = whole.size() <= in_file.size() && std::ranges::equal(whole, in_file.first(whole.size()));
    for (BlockInstruction& each : is_unchanged ? std::span<BlockInstruction>() : block.instructions()) {
        const Bytes bytes(engine_.memory().host(each.address), each.size);
        const std::uint64_t offset = each.address - block.begin;
        each.generated =
            offset + each.size > in_file.size() || !std::ranges::equal(bytes, in_file.subspan(offset, each.size));
        if (each.generated) {
            recorder_.rare_counts().of(each).module = code_.generated_module(each.address, bytes);
        }
    }
    block.stub = block.file != nullptr && block.file->is_stub(block.begin - block.bias);
    block.flow = decoded_.flow;
    block.conditional = decoded_.conditional;
    block.repeats = decoded_.repeats;
    block.direct = decoded_.target.has_value();
    block.target = decoded_.target.value_or(0);
    block.transfer = transfer_of(block, code_);
    block.complete = true;
}

void BlockTable::note_system_instruction(BlockInstruction& /*instruction*/) {
    if (pauses_after_system_) {
        engine_.set_budget(0);
    }
}

void BlockTable::note_split(BlockInstruction& /*last*/) {
    clock_at_split_ = engine_.instructions_run();
}

void BlockTable::refuse(BlockInstruction& refused) {
    engine_.stop_at(refused.address, Stop::Reason::Unsupported);
}

} // namespace emucov
