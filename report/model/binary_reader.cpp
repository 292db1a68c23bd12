#include "report/model/binary_reader.hpp"

#include "loader/debug_file.hpp"
#include "loader/demangle.hpp"
#include "loader/folded_code.hpp"
#include "report/model/flow.hpp"
#include "report/model/layout.hpp"
#include "report/model/notes.hpp"
#include "report/model/source_counter.hpp"
#include "report/model/source_paths.hpp"
#include "report/model/source_text.hpp"
#include "support/error.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace emucov {
namespace {

using SpanGroup = std::vector<const CodeSpan*>;

std::optional<DebugInfo> read_lines(Draft& draft, const Binary& binary, const ElfFile& symbols,
                                    bool is_system_library) {
    const ModelOptions& options = draft.options;
    if (is_system_library && !options.all_instructions && std::ranges::none_of(options.include, reaches_toolchain)) {
        return std::nullopt;
    }
    const std::string task = "reading the debug information of " + binary.elf->path().filename().string();
    std::optional<DebugInfo> info;
    try {
        info = read_debug_info(*binary.elf, symbols, std::bind_front(options.progress, task));
    } catch (const Error& error) {
        draft.model.notes.push_back(
            {Note::Kind::DamagedDebugInformation,
             fmt::format("the debug information of {} is damaged ({}), so it has no lines", binary.path, error.what()),
             !is_system_library});
        return std::nullopt;
    }
    if (info) {
        find_folded_functions(*info, symbols);
    }
    if (info && !info->missing_split_files.empty()) {
        draft.model.notes.push_back(
            {Note::Kind::DamagedDebugInformation,
             fmt::format("cannot find {}, part of the debug information of {}, so inlined and discarded functions "
                         "are not known; put them, or a .dwp file, beside it",
                         name_some(info->missing_split_files), binary.path),
             !is_system_library});
    }
    // An object that holds only data has DWARF but no lines.
    if ((!info || (info->rows.empty() && !binary.elf->is_image())) && !is_system_library && !binary.baseline) {
        draft.without_debug_information.push_back(binary.path);
    }
    return info;
}

CodeInstruction to_model(const Instruction& facts, const FunctionCode::Step& step) {
    return {.address = facts.address,
            .file = step.file,
            .line = step.line,
            .reads = facts.reads,
            .writes = facts.writes,
            .size = facts.size,
            .flow = facts.flow,
            .kind = facts.kind,
            .exemption = step.exemption,
            .it_state = step.it_state,
            .thumb = facts.thumb,
            .conditional = facts.conditional,
            .predicated = facts.predicated,
            .repeats = facts.repeats,
            .opens_it_block = facts.opens_it_block};
}

class BinaryReader {
public:
    BinaryReader(Draft& draft, const Module& module, const ElfFile* symbols, DebugInfo* info,
                 const std::vector<std::uint64_t>& call_targets, bool is_system_library)
        : draft_(draft), binary_(draft.model.binaries.back()), index_(draft.model.binaries.size() - 1), module_(module),
          info_(info), layout_(binary_, symbols, info, module, call_targets),
          flow_(binary_, layout_, info, !draft.options.count_compiler_code), decoded_(layout_.spans().size()) {
        if (info != nullptr) {
            sources_.emplace(draft.catalog, *info, *binary_.elf, is_system_library);
            counter_.emplace(draft.tally, index_, *info, symbols, *sources_, draft.options.branch_mode);
            binary_.has_lines = !info->rows.empty();
            fold_wrappers(*info);
        }
    }

    void read() {
        std::map<const CompiledFunction*, SpanGroup> parts;
        for (const CodeSpan& span : layout_.spans()) {
            if (const CompiledFunction* compiled = compiled_of(span)) {
                parts[compiled].push_back(&span);
            }
        }
        const std::string task = "decoding " + std::filesystem::path(binary_.path).filename().string();
        for (std::size_t index = 0; index < decoded_.size(); ++index) {
            draft_.options.progress(task, index, decoded_.size());
            const CodeSpan& span = layout_.spans()[index];
            const CompiledFunction* compiled = compiled_of(span);
            if (compiled == nullptr) {
                read_function({&span}, nullptr);
            } else if (parts[compiled].front() == &span) {
                read_function(parts[compiled], compiled);
            }
        }
        if (counter_) {
            counter_->finish(draft_.options.count_discarded);
        }
        add_routines();
    }

private:
    /// GCC may send a wrapper's callers straight to the function that it jumps to, so the two are as good as one.
    void fold_wrappers(DebugInfo& info) {
        for (const Wrapper& wrapper : info.wrappers) {
            const std::optional<std::uint64_t> target = layout_.forwards_to(wrapper.address);
            const CompiledFunction* kept = target ? info.compiled_at(*target) : nullptr;
            if (kept != nullptr && kept->body().entry == *target) {
                info.compiled[kept - info.compiled.data()].folded.push_back(wrapper.function);
                folded_wrappers_.insert(wrapper.address);
            }
        }
    }

    [[nodiscard]] const CompiledFunction* compiled_of(const CodeSpan& span) const {
        const CompiledFunction* compiled = info_ != nullptr && !span.stub ? info_->compiled_at(span.begin) : nullptr;
        return compiled != nullptr && !info_->units[compiled->unit].assembly ? compiled : nullptr;
    }

    /// Returns whether no binary so far has this function.
    bool remember(const CodeSpan& span) {
        const LineRow* row = info_->row_at(span.begin);
        return draft_.known_functions
            .emplace(binary_.architecture, span.symbol, span.end - span.begin,
                     row != nullptr ? sources_->index_of(row->file) : no_index, row != nullptr ? row->line : 0)
            .second;
    }

    void read_function(const SpanGroup& spans, const CompiledFunction* compiled) {
        const bool in_scope = counter_ && std::ranges::any_of(spans, [&](const CodeSpan* span) {
                                  return !span->stub && counter_->in_scope(*span);
                              });
        if (const bool is_new = in_scope && !draft_.options.baselines.empty() && remember(*spans.front());
            binary_.baseline && !is_new) {
            return;
        }
        const auto ran = [&](const CodeSpan* span) { return layout_.ran(*span); };
        if (!in_scope && !draft_.options.all_instructions && std::ranges::none_of(spans, ran)) {
            return;
        }
        FunctionCode code;
        for (const CodeSpan* span : spans) {
            const std::uint32_t first = code.size();
            layout_.decode(*span, code);
            if (first != code.size() && !span->symbol.empty()) {
                code.steps[first].is_entry = span->symbol.find(".cold") == std::string::npos;
            }
        }
        if (code.size() == 0) {
            return;
        }
        add_recorded_jumps(code);
        flow_.analyse(code);
        if (counter_ && !spans.front()->stub) {
            counter_->assign_lines(code);
        }
        if (in_scope && !folded_wrappers_.contains(spans.front()->begin)) {
            counter_->count(code, spans, compiled);
            draft_.test_counts.for_each_test(code, [&](const FunctionCode& part, std::span<const std::uint32_t> tests) {
                counter_->count_for_tests(part, spans, compiled, tests, draft_.test_lines);
            });
        }
        for (const CodeSpan* span : spans) {
            keep(code, *span);
        }
    }

    void add_recorded_jumps(FunctionCode& code) const {
        for (std::uint32_t index = 0; index < code.size(); ++index) {
            FunctionCode::Step& step = code.steps[index];
            const Instruction& facts = code.instructions[index];
            step.taken = facts.predicated ? std::min(step.passes, step.count) : step.count;
            if (facts.access_mask != 0 && facts.writes.count != 0 && step.count != 0) {
                const auto sums = std::ranges::equal_range(module_.masked, facts.address, {}, &MaskedTraffic::address);
                step.is_masked_off = !sums.empty() && sums.front().writes == 0;
            }
            if (facts.kind == InstructionClass::Integer && step.count != 0) {
                for (const CheckCount& check :
                     std::ranges::equal_range(module_.checks, facts.address, {}, &CheckCount::address)) {
                    code.checks.push_back({index, check.value, check.count});
                }
            }
            if (facts.selects && step.count != 0) {
                for (const SelectCount& select :
                     std::ranges::equal_range(module_.selects, facts.address, {}, &SelectCount::address)) {
                    step.held = select.held;
                    step.failed = select.failed;
                }
            }
            if (step.count == 0 || (facts.flow != Flow::Jump && !facts.repeats)) {
                continue;
            }
            std::uint64_t taken = 0;
            for (const JumpCount& jump : std::ranges::equal_range(module_.jumps, facts.address, {}, &JumpCount::from)) {
                taken += jump.taken;
                if (const std::uint32_t target = code.find(jump.to); target != no_index) {
                    code.jumps.push_back({index, target, jump.taken});
                }
            }
            if (facts.repeats || (facts.conditional && !facts.predicated)) {
                step.taken = std::min(taken, step.count);
            }
        }
    }

    void keep(const FunctionCode& code, const CodeSpan& span) {
        std::vector<CodeInstruction>& kept = decoded_[&span - layout_.spans().data()];
        const std::uint32_t first = code.first_from(span.begin);
        const std::uint32_t last = code.first_from(span.end);
        kept.reserve(last - first);
        for (std::uint32_t index = first; index < last; ++index) {
            const FunctionCode::Step& step = code.steps[index];
            if (step.padding) {
                continue;
            }
            kept.push_back(to_model(code.instructions[index], step));
            if (step.count != 0) {
                kept.back().execution = binary_.executions.size();
                binary_.executions.push_back({step.count, step.taken, cost_of(code.instructions[index], step)});
            }
        }
    }

    [[nodiscard]] Cost cost_of(const Instruction& facts, const FunctionCode::Step& step) const {
        const auto missed = std::ranges::equal_range(module_.misses, facts.address, {}, &MissCount::address);
        const CacheMisses misses = missed.empty() ? CacheMisses{} : missed.front().misses;
        for (const MaskedTraffic& sum :
             std::ranges::equal_range(module_.masked, facts.address, {}, &MaskedTraffic::address)) {
            return {step.count, sum.reads, sum.writes, sum.read_bytes, sum.written_bytes, misses};
        }
        return {.instructions = step.count,
                .reads = step.passes * facts.reads.count,
                .writes = step.passes * facts.writes.count,
                .read_bytes = step.passes * facts.reads.bytes(),
                .written_bytes = step.passes * facts.writes.bytes(),
                .misses = misses};
    }

    void add_routines() {
        std::size_t total = 0;
        for (const auto& instructions : decoded_) {
            total += instructions.size();
        }
        binary_.instructions.reserve(total);
        for (std::size_t index = 0; index < decoded_.size(); ++index) {
            const std::vector<CodeInstruction> instructions = std::move(decoded_[index]);
            if (!instructions.empty()) {
                add_routine(layout_.spans()[index], instructions);
            }
        }
    }

    void add_routine(const CodeSpan& span, const std::vector<CodeInstruction>& instructions) {
        Routine routine{.binary = index_, .address = instructions.front().address};
        routine.symbol = span.symbol.empty() ? fmt::format("{:#x}", routine.address) : valid_utf8(span.symbol);
        routine.name = valid_utf8(demangle(routine.symbol));
        routine.first = binary_.instructions.size();
        routine.last = routine.first + instructions.size();
        routine.file = instructions.front().file;
        routine.line = instructions.front().line;
        if (const CompiledFunction* compiled = compiled_of(span)) {
            const DebugFunction& function = info_->functions[compiled->body().function];
            routine.file = function.line != 0 ? sources_->index_of(function.file) : routine.file;
            routine.line = function.line != 0 ? function.line : routine.line;
        }
        for (CodeInstruction instruction : instructions) {
            instruction.routine = draft_.model.routines.size();
            binary_.instructions.push_back(instruction);
        }
        draft_.model.routines.push_back(std::move(routine));
        draft_.stubs.push_back(span.stub);
    }

    Draft& draft_;
    Binary& binary_;
    std::uint32_t index_;
    const Module& module_;
    const DebugInfo* info_;
    CodeLayout layout_;
    FlowAnalysis flow_;
    std::optional<BinarySources> sources_;
    std::optional<SourceCounter> counter_;
    std::set<std::uint64_t> folded_wrappers_;           ///< They count with the functions that they jump to.
    std::vector<std::vector<CodeInstruction>> decoded_; ///< For each span.
};

} // namespace

void read_binary(Draft& draft, const Module& module, const std::vector<std::uint64_t>& call_targets,
                 bool is_system_library) {
    const Binary& binary = draft.model.binaries.back();
    std::shared_ptr<const ElfFile> symbols = binary.elf;
    std::optional<DebugInfo> info;
    if (binary.elf) {
        if (auto separate = find_symbol_file(*binary.elf)) {
            symbols = std::move(separate);
        }
        info = read_lines(draft, binary, *symbols, is_system_library);
    }
    BinaryReader(draft, module, symbols.get(), info ? &*info : nullptr, call_targets, is_system_library).read();
}

} // namespace emucov
