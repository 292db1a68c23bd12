#include "emu/machine/services.hpp"

#include "emu/machine/state.hpp"
#include "emu/record/collect.hpp"
#include "emu/record/trace.hpp"
#include "support/error.hpp"

#include <algorithm>

namespace emucov {
namespace {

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

void Breakpoints::add(std::uint64_t address) {
    if (state_.breakpoints[address]++ == 0) {
        state_.blocks.add_breakpoint(address);
    }
}

void Breakpoints::remove(std::uint64_t address) {
    if (const auto found = state_.breakpoints.find(address);
        found != state_.breakpoints.end() && --found->second == 0) {
        state_.breakpoints.erase(found);
        state_.blocks.remove_breakpoint(address);
    }
}

unsigned Breakpoints::count(std::uint64_t address) const {
    const auto found = state_.breakpoints.find(address);
    return found != state_.breakpoints.end() ? found->second : 0;
}

bool Breakpoints::split_last_block() const {
    return state_.blocks.last_block_was_split();
}

void Breakpoints::add(const Watchpoint& watchpoint) {
    state_.engine.tlb().add_watchpoint(watchpoint);
}

void Breakpoints::remove(const Watchpoint& watchpoint) {
    state_.engine.tlb().remove_watchpoint(watchpoint);
}

void GuestCode::map(std::uint64_t begin, std::uint64_t end, const std::shared_ptr<const ElfFile>& file,
                    std::uint64_t bias) {
    state_.code.map(begin, end, file, bias);
    state_.engine.forget_code(begin, end);
}

void GuestCode::unmap(std::uint64_t begin, std::uint64_t end) {
    state_.code.unmap(begin, end);
    state_.engine.forget_code(begin, end);
}

ContextId Threads::create() {
    const ContextId thread = ++state_.threads_made;
    state_.engine.save(state_.threads[thread]);
    state_.recorder->graph().create_thread(thread);
    return thread;
}

void Threads::switch_to(ContextId thread) {
    if (thread == state_.thread) {
        return;
    }
    state_.engine.save(state_.threads[state_.thread]);
    state_.engine.restore(state_.threads.at(thread));
    state_.engine.clear_exclusive_monitor();
    state_.recorder->graph().switch_thread(thread);
    state_.thread = thread;
    if (Trace* trace = state_.recorder->trace()) {
        trace->set_thread(thread);
    }
}

void Threads::destroy(ContextId thread) {
    state_.threads.erase(thread);
    state_.recorder->graph().destroy_thread(thread);
}

void ControlTransfers::pushed_frame(std::uint64_t frame) {
    state_.recorder->graph().stacks().pushed_frame(state_.engine.sp(), frame);
}

void ControlTransfers::enter_handler() {
    state_.engine.clear_exclusive_monitor();
    state_.recorder->graph().enter_handler();
}

void ControlTransfers::leave_handler() {
    state_.engine.clear_exclusive_monitor();
    state_.recorder->graph().leave_handler([this] {
        const CodeMap::Mapping mapping = state_.code.mapping_at(state_.engine.pc());
        return mapping.file != nullptr && mapping.file->is_function_entry(state_.engine.pc() - mapping.bias);
    });
}

void ControlTransfers::returned_from_function() {
    state_.recorder->graph().returned_from_function();
}

void ControlTransfers::end_call_stacks() {
    state_.engine.clear_exclusive_monitor();
    state_.recorder->graph().end_call_stacks();
}

std::string Diagnostics::describe(std::uint64_t address) const {
    return state_.describer.describe(address);
}

std::string Diagnostics::backtrace(std::uint64_t address) const {
    return state_.describer.backtrace(address, state_.recorder->graph());
}

Instruction GuestCode::decode(std::uint64_t address, InstructionText* text) {
    DecodeState state = state_.engine.decode_state();
    state.it = address == state_.engine.pc() ? state.it : 0;
    return state_.decode(address, state, text);
}

bool GuestCode::condition_holds() {
    const Instruction instruction = decode(state_.engine.pc());
    return !instruction.predicated || state_.engine.driver().takes_effect(instruction.condition, state_.engine);
}

std::string Diagnostics::missing_extension(std::uint64_t address) const {
    const Instruction instruction = GuestCode(state_).decode(address);
    const std::string words =
        instruction.valid ? state_.engine.driver().explain({state_.engine.memory().host(address), instruction.size})
                          : "";
    return words.empty() ? "" : words + "\n";
}

const std::optional<std::string>& Diagnostics::stack_overflow() const {
    return state_.recorder->graph().stacks().overflow();
}

void Diagnostics::name_function(std::uint64_t entry, std::string name) {
    state_.describer.name_function(entry, std::move(name));
}

std::string Diagnostics::refuse(const Stop& stop) const {
    if (const std::optional<std::string> failure = state_.failure()) {
        return fmt::format("{}\n{}", *failure, backtrace(stop.instruction));
    }
    InstructionText text;
    GuestCode(state_).decode(stop.instruction, &text);
    return fmt::format("cannot emulate '{}{}{}'{} at {}\n{}{}", text.mnemonic, text.operands.empty() ? "" : " ",
                       text.operands, text.extension.empty() ? "" : fmt::format(" ({})", text.extension),
                       describe(stop.instruction), missing_extension(stop.instruction), backtrace(stop.instruction));
}

Profile Results::profile() {
    state_.engine.settle_counts();
    Profile profile = collect_profile(state_.blocks.blocks(), state_.recorder->graph(), state_.recorder->range_checks(),
                                      state_.code, state_.recorder->tests(), state_.target.name, state_.cpu.name);
    profile.settings = settings_of(state_.recording);
    profile.cache_simulated = state_.recording.caches.has_value();
    return profile;
}

void Results::finish_trace() {
    Trace* trace = state_.recorder->trace();
    if (trace == nullptr || trace->file().failure()) {
        return;
    }
    trace->file().finish();
    if (const std::optional<std::string>& failure = trace->file().failure()) {
        fail("{}", *failure);
    }
}

void Results::forget_counts() {
    state_.engine.settle_counts();
    for (Block& block : state_.blocks.blocks()) {
        block.forget_counts();
    }
    state_.recorder->forget_counts();
    if (Trace* trace = state_.recorder->trace()) {
        trace->file().start_beside();
    }
}

void GuestCode::use_host_atomics() {
    state_.engine.use_host_atomics();
}

void GuestCode::flush_translations() {
    state_.engine.forget_everything();
}

} // namespace emucov
