#pragma once

#include "emu/engine/engine.hpp"
#include "emu/record/block.hpp"
#include "emu/record/code_map.hpp"
#include "targets/decoder.hpp"

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace emucov {

class Recorder;

/// Makes a Block of all that the engine translates, and has the recorder put its probes in.
class BlockTable final : public Instrumenter {
public:
    BlockTable(Engine& engine, Decoder& decoder, CodeMap& code, Recorder& recorder, bool bare_metal);

    [[nodiscard]] std::deque<Block>& blocks() { return blocks_; }
    /// A block with no steps, for an address that could not be fetched from.
    Block& unreachable_block(std::uint64_t address);

    /// A watched instruction starts a block, and that block has a gate.
    void watch(std::uint64_t address);
    void unwatch(std::uint64_t address);
    void pause_after_system_instructions(bool on) { pauses_after_system_ = on; }

    void begin_block(std::uint64_t address, bool replay) override;
    const Instruction& begin_instruction(std::uint64_t address) override;
    void cannot_translate() override;
    void condition_passed(unsigned condition) override;
    bool end_instruction(std::uint64_t end, bool last) override;
    bool end_block() override;
    codegen::BlockPlan plan() override;

private:
    struct AmendedInstruction {
        const Amendment* amendment = nullptr;
        Bytes bytes;
    };

    struct KnownBlock {
        std::uint32_t fingerprint = 0; ///< Its low half.
        std::uint32_t number = 0;      ///< In `blocks_`, from 1.
    };

    void start_new_block(std::uint64_t address, bool replay);
    void recognise_copy(std::uint64_t address);
    void amend(Bytes instruction);
    void complete(Block& block);
    /// The block that was made earlier from the same code as the last, or else the last, which is known from now on.
    Block& first_like_last();
    [[nodiscard]] Bytes executable_bytes(std::uint64_t address) const;
    [[nodiscard]] Step& step() const { return block_->first_step[translated_]; }

    // Probes.
    void before_amended(AmendedInstruction& instruction);
    void after_amended(AmendedInstruction& instruction);
    void refuse(Step& refused);
    void note_system_instruction(Step& step);

    Engine& engine_;
    Decoder& decoder_;
    CodeMap& code_;
    Recorder& recorder_;
    bool bare_metal_;
    bool pauses_after_system_ = false;
    std::deque<Block> blocks_;
    std::vector<KnownBlock> known_blocks_; ///< Open addressing by fingerprint.
    std::vector<std::unique_ptr<Step[]>> step_chunks_;
    std::span<Step> free_steps_;
    std::set<std::uint64_t> watched_;
    std::map<std::uint64_t, Bytes> copies_;             ///< What `recognise_copy` has found, by address.
    std::map<std::string, AmendedInstruction> amended_; ///< By their bytes.
    std::uint64_t amendment_memo_ = 0;

    // The translation under way. Probes need a block's address before its extent is known, so the first attempt
    // always uses a new Block. If that turns out to be a known one, a second attempt uses the known one.
    Block* block_ = nullptr;
    Block* known_ = nullptr;
    std::uint32_t translated_ = 0;
    std::uint64_t executable_end_ = 0;
    std::uint64_t mapping_end_ = 0;
    DecodeState state_;
    Instruction instruction_;
    AmendedInstruction* amending_ = nullptr;
};

} // namespace emucov
