#include "emu/machine/machine.hpp"

#include "emu/engine/engine.hpp"
#include "emu/record/backtrace.hpp"
#include "emu/record/block_table.hpp"
#include "emu/record/collect.hpp"
#include "emu/record/recorder.hpp"
#include "emu/record/trace.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Reason = Stop::Reason;

std::unique_ptr<Recorder> make_recorder(Engine& engine, Decoder& decoder, const RecordingOptions& options) {
    const bool blocks_will_do =
        options.recorder == RecorderKind::Blocks && !options.caches && !options.trace && options.toggle_collect.empty();
    return blocks_will_do ? make_block_recorder(engine, options) : make_instruction_recorder(engine, decoder, options);
}

std::vector<std::string> settings_of(const RecordingOptions& options) {
    std::vector<std::string> settings;
    if (options.caches) {
        for (const auto& [name, cache] : {std::pair{"I1", options.caches->instructions},
                                          {"D1", options.caches->data},
                                          {"LL", options.caches->last_level}}) {
            settings.push_back(fmt::format("--{}={},{},{}", name, cache.size, cache.ways, cache.line));
        }
    }
    for (const std::string& glob : options.toggle_collect) {
        settings.push_back("--toggle-collect=" + glob);
    }
    std::ranges::sort(settings);
    settings.erase(std::ranges::unique(settings).begin(), settings.end());
    return settings;
}

} // namespace

struct Machine::Parts {
    Parts(const Target& architecture, const CpuModel& model, const MachineOptions& options)
        : target(architecture), cpu(model), recording(options.recording),
          engine(target, cpu, {options.user_mode, options.deterministic}), decoder(target.make_decoder(cpu)),
          recorder(make_recorder(engine, *decoder, recording)),
          blocks(engine, *decoder, code, *recorder, !options.user_mode) {
        engine.set_instrumenter(blocks);
    }

    Instruction decode(std::uint64_t address, DecodeState& state, InstructionText* text);
    void settle(Stop& stop);
    void settle_trap(Stop& stop);
    [[nodiscard]] std::optional<std::string> failure() const;

    const Target& target;
    const CpuModel& cpu;
    RecordingOptions recording;
    Engine engine;
    std::unique_ptr<Decoder> decoder;
    CodeMap code;
    std::unique_ptr<Recorder> recorder;
    BlockTable blocks;
    Describer describer{code};
    std::map<ThreadId, Engine::SavedRegisters> threads;
    ThreadId thread = 0;
    ThreadId threads_made = 0;
    std::optional<std::uint64_t> stopped_by_watch;
};

Instruction Machine::Parts::decode(std::uint64_t address, DecodeState& state, InstructionText* text) {
    std::uint64_t size = Instruction::longest_size;
    while (size > 0 && engine.memory().readable(address, size) == nullptr) {
        --size;
    }
    if (size == 0) {
        return {.address = address, .size = 1};
    }
    return decoder->decode({engine.memory().host(address), size}, address, state, text);
}

/// Makes the counts and the stop exact, for whatever ended a run.
void Machine::Parts::settle(Stop& stop) {
    const Block& block = recorder->current();
    if (stop.reason == Reason::MemoryFault && stop.access == may_execute) {
        recorder->arrive(blocks.unreachable_block(stop.instruction));
        return;
    }
    if (block.instructions == 0) {
        return;
    }
    switch (stop.reason) {
    case Reason::SystemCall:
    case Reason::WaitForInterrupt:
    case Reason::ExceptionReturn:
        stop.instruction = block.last_step().address;
        break;
    default:
        settle_trap(stop);
    }
}

void Machine::Parts::settle_trap(Stop& stop) {
    const Block& block = recorder->current();
    const std::span<Step> steps = block.steps();
    const auto step = std::ranges::find(steps, stop.instruction, &Step::address);
    if (step != steps.end()) {
        recorder->cut_short(step - steps.begin() + 1);
    } else if (stop.reason == Reason::Undefined) {
        // Unicorn reports wfe and yield as invalid, after it has run them.
        stop = {Reason::Yield, steps.back().address};
    } else {
        // Traps such as int3 leave PC past the instruction.
        stop.instruction = steps.back().address;
        engine.set_pc(stop.instruction);
    }
    if (stop.reason == Reason::Undefined) {
        DecodeState state = engine.decode_state();
        InstructionText text;
        if (decode(stop.instruction, state, &text).valid && !engine.driver().really_undefined(text)) {
            stop.reason = Reason::Unsupported;
        }
    }
}

std::optional<std::string> Machine::Parts::failure() const {
    if (recorder->graph().too_deep()) {
        return fmt::format("the guest's calls are nested past the limit of {}", with_commas(CallGraph::deepest_stack));
    }
    return recorder->trace() != nullptr ? recorder->trace()->file().failure() : std::nullopt;
}

Machine::Machine(const Target& target, const CpuModel& cpu, const MachineOptions& options)
    : parts_(std::make_unique<Parts>(target, cpu, options)) {}

Machine::~Machine() = default;

const Target& Machine::target() const {
    return parts_->target;
}

const CpuModel& Machine::cpu() const {
    return parts_->cpu;
}

GuestMemory& Machine::memory() {
    return parts_->engine.memory();
}

Registers& Machine::registers() {
    return parts_->engine;
}

std::uint64_t Machine::pc() const {
    return parts_->engine.pc();
}

void Machine::set_pc(std::uint64_t address) {
    parts_->engine.set_pc(address);
}

void Machine::branch_to(std::uint64_t address) {
    parts_->engine.write(parts_->engine.kind().pc_register, address);
}

void Machine::skip_instruction() {
    Engine& engine = parts_->engine;
    DecodeState state = engine.decode_state();
    const Instruction instruction = parts_->decode(pc(), state, nullptr);
    engine.driver().set_decode_state(engine, state);
    set_pc(instruction.end());
}

std::uint64_t Machine::sp() const {
    return parts_->engine.sp();
}

void Machine::set_sp(std::uint64_t address) {
    parts_->engine.write(parts_->engine.kind().sp_register, address);
}

Stop Machine::run(std::uint64_t budget) {
    Parts& parts = *parts_;
    parts.engine.allow(std::max<std::uint64_t>(budget, 1));
    parts.recorder->begin_run(parts.stopped_by_watch && parts.stopped_by_watch == pc());
    Stop stop = parts.engine.run();
    parts.settle(stop);
    parts.stopped_by_watch = stop.reason == Reason::Watched ? std::optional(stop.instruction) : std::nullopt;
    if (parts.failure()) {
        stop.reason = Reason::Unsupported;
    }
    return stop;
}

void Machine::pause() {
    parts_->engine.allow(0);
}

void Machine::pause_after_system_instructions(bool on) {
    parts_->blocks.pause_after_system_instructions(on);
}

std::uint64_t Machine::clock() const {
    return parts_->engine.clock();
}

std::uint64_t Machine::current_block() const {
    return parts_->recorder->current().begin;
}

bool Machine::take_over_host_fault(void* context) {
    return parts_->engine.take_over_host_fault(context);
}

void Machine::set_devices(Devices* devices) {
    parts_->engine.set_devices(devices);
}

void Machine::watch(std::uint64_t address) {
    parts_->blocks.watch(address);
}

void Machine::unwatch(std::uint64_t address) {
    parts_->blocks.unwatch(address);
}

void Machine::map_code(std::uint64_t begin, std::uint64_t end, std::shared_ptr<const ElfFile> file,
                       std::uint64_t bias) {
    // Probes ask for the functions, and must not be the first to: a damaged table is an exception.
    std::ignore = file->functions();
    parts_->code.map(begin, end, std::move(file), bias);
    parts_->engine.forget_code(begin, end);
}

void Machine::unmap_code(std::uint64_t begin, std::uint64_t end) {
    parts_->code.unmap(begin, end);
    parts_->engine.forget_code(begin, end);
}

Machine::ThreadId Machine::create_thread() {
    const ThreadId thread = ++parts_->threads_made;
    parts_->engine.save(parts_->threads[thread]);
    return thread;
}

void Machine::switch_thread(ThreadId thread) {
    Parts& parts = *parts_;
    if (thread == parts.thread) {
        return;
    }
    parts.engine.save(parts.threads[parts.thread]);
    parts.engine.restore(parts.threads.at(thread));
    parts.recorder->graph().switch_thread(parts.thread, thread);
    parts.thread = thread;
    if (Trace* trace = parts.recorder->trace()) {
        trace->set_thread(thread);
    }
}

void Machine::destroy_thread(ThreadId thread) {
    parts_->threads.erase(thread);
    parts_->recorder->graph().destroy_thread(thread);
}

void Machine::enter_handler() {
    parts_->recorder->graph().enter_handler();
}

void Machine::leave_handler() {
    const CodeMap::Mapping mapping = parts_->code.mapping_at(pc());
    parts_->recorder->graph().leave_handler(mapping.file != nullptr &&
                                            mapping.file->is_function_entry(pc() - mapping.bias));
}

void Machine::returned_from_function() {
    parts_->recorder->graph().returned_from_function();
}

void Machine::end_call_stacks() {
    parts_->recorder->graph().end_call_stacks();
}

std::string Machine::describe(std::uint64_t address) const {
    return parts_->describer.describe(address);
}

std::string Machine::backtrace(std::uint64_t address) const {
    return parts_->describer.backtrace(address, parts_->recorder->graph());
}

Instruction Machine::decode(std::uint64_t address, InstructionText* text) {
    DecodeState state = parts_->engine.decode_state();
    state.it = address == pc() ? state.it : 0;
    return parts_->decode(address, state, text);
}

bool Machine::condition_holds() {
    const Instruction instruction = decode(pc());
    return !instruction.predicated || parts_->engine.driver().takes_effect(instruction.condition, parts_->engine);
}

std::string Machine::refuse(const Stop& stop) {
    if (const std::optional<std::string> failure = parts_->failure()) {
        return fmt::format("{}\n{}", *failure, backtrace(stop.instruction));
    }
    InstructionText text;
    decode(stop.instruction, &text);
    return fmt::format("cannot emulate '{}{}{}' at {}\n{}", text.mnemonic, text.operands.empty() ? "" : " ",
                       text.operands, describe(stop.instruction), backtrace(stop.instruction));
}

Profile Machine::profile() {
    Parts& parts = *parts_;
    Profile profile =
        collect_profile(parts.blocks.blocks(), parts.recorder->graph(), parts.code, parts.target.name, parts.cpu.name);
    profile.settings = settings_of(parts.recording);
    profile.cache_simulated = parts.recording.caches.has_value();
    return profile;
}

void Machine::finish_trace() {
    Trace* trace = parts_->recorder->trace();
    if (trace == nullptr || trace->file().failure()) {
        return;
    }
    trace->file().finish();
    if (const std::optional<std::string>& failure = trace->file().failure()) {
        fail("{}", *failure);
    }
}

void Machine::forget_counts() {
    for (Block& block : parts_->blocks.blocks()) {
        block.forget_counts();
    }
    parts_->recorder->graph().forget_counts();
    if (Trace* trace = parts_->recorder->trace()) {
        trace->file().start_beside();
    }
}

void Machine::forget_translations() {
    parts_->engine.forget_everything();
}

} // namespace emucov
