// The whole model as JSON; docs/formats.md has the schema. Each element of a list is built and written by itself,
// so memory follows the size of the text.

#include "profile/format.hpp"
#include "report/analysis/events.hpp"
#include "report/analysis/figures.hpp"
#include "report/analysis/mix.hpp"
#include "report/analysis/wording.hpp"
#include "report/append.hpp"
#include "report/formats.hpp"
#include "report/writers/json_format.hpp"
#include "report/writers/json_values.hpp"
#include "support/text.hpp"
#include "targets/target.hpp"

#include <algorithm>

namespace emucov {
namespace {

using namespace json_values;

// In the order of their enumerations.
constexpr const char* line_states[] = {"uncounted", "missed", "partial", "hit", "undecided"};
constexpr const char* branch_kinds[] = {"conditional", "predicate", "table", "condition", "switch", "hidden"};
constexpr const char* flows[] = {"next", "jump", "call", "return"};

/// Numbers the elements of a list that are written. The model may hold more, for the sake of another format.
class Numbering {
public:
    explicit Numbering(std::size_t size) : numbers_(size, no_index) {}

    void keep(std::uint32_t index) {
        if (index != no_index) {
            numbers_[index] = 0;
        }
    }

    /// Gives the indices that were kept.
    std::vector<std::uint32_t> finish() {
        std::vector<std::uint32_t> kept;
        for (std::uint32_t index = 0; index < numbers_.size(); ++index) {
            if (numbers_[index] != no_index) {
                numbers_[index] = kept.size();
                kept.push_back(index);
            }
        }
        return kept;
    }

    [[nodiscard]] bool has(std::uint32_t index) const { return index != no_index && numbers_[index] != no_index; }
    Json operator[](std::uint32_t index) const { return has(index) ? Json(numbers_[index]) : Json(); }
    [[nodiscard]] std::string text(std::uint32_t index) const {
        return has(index) ? std::to_string(numbers_[index]) : "null";
    }

private:
    std::vector<std::uint32_t> numbers_;
};

class JsonWriter {
public:
    JsonWriter(const Model& model, const ReportOptions& options)
        : model_(model), options_(options), mixes_(model), disassembler_(model), files_(model.files.size()),
          routines_(model.routines.size()) {
        std::ranges::copy_if(all_events(), std::back_inserter(cost_events_), [&](const Event& event) {
            return event.of_cost != nullptr && (model.cache_simulated || !event.needs_cache_simulation);
        });
    }

    std::string render() {
        choose_elements();
        open(header());
        write_mix(mixes_.of_program());
        write_list("notes", model_.notes, [&](const Note& note) { out_ += dump(note_json(note)); });
        write_list("files", files_.finish(), [&](std::uint32_t index) { write_file(index); });
        write_list("discarded", model_.discarded, [&](const DiscardedFunction& function) {
            out_ += dump({{"name", function.name}, {"file", files_[function.file]}, {"line", function.line}});
        });
        write_list("unparsed", model_.unparsed, [&](const UnparsedFunction& function) {
            out_ += dump({{"name", function.name},
                          {"file", files_[function.file]},
                          {"line", function.line},
                          {"reason", function.reason}});
        });
        write_list("tests", model_.tests, [&](const TestResult& test) {
            out_ += dump({{"name", test.name},
                          {"runs", test.runs},
                          {"lines", test.lines},
                          {"own_lines", test.own_lines},
                          {"cost", cost_json(test.cost)}});
        });
        write_list("stacks", model_.stacks, [&](const DeepestStack& stack) { out_ += dump(stack_json(stack)); });
        write_list("binaries", model_.binaries, [&](const Binary& binary) { out_ += dump(binary_json(binary)); });
        write_list("routines", kept_routines_, [&](std::uint32_t index) { write_routine(index); });
        write_list("calls", model_.calls, [&](const CallArc& arc) { out_ += dump(call_json(arc)); });
        out_ += "}\n";
        return std::move(out_);
    }

private:
    void choose_elements() {
        for (std::uint32_t index = 0; index < model_.routines.size(); ++index) {
            const Routine& routine = model_.routines[index];
            if (!is_reported(model_, routine)) {
                continue;
            }
            routines_.keep(index);
            files_.keep(routine.file);
            for (std::uint32_t instruction = routine.first; instruction < routine.last; ++instruction) {
                files_.keep(model_.instruction({routine.binary, instruction}).file);
            }
        }
        for (const CallArc& arc : model_.calls) {
            routines_.keep(arc.caller);
        }
        for (std::uint32_t index = 0; index < model_.files.size(); ++index) {
            files_.keep(model_.files[index].in_scope ? index : no_index);
        }
        for (const DiscardedFunction& function : model_.discarded) {
            files_.keep(function.file);
        }
        kept_routines_ = routines_.finish();
    }

    /// Writes an object without its closing brace, so that members can follow.
    void open(const Json& object) {
        out_ += dump(object);
        out_.pop_back();
    }

    template <typename List, typename Write>
    void write_each(const List& list, Write write, std::string_view separator = ",") {
        std::string_view before;
        for (const auto& element : list) {
            out_ += std::exchange(before, separator);
            write(element);
        }
    }

    /// Adds a member to the open object, with each element on a line of its own.
    template <typename List, typename Write>
    void write_list(std::string_view key, const List& list, Write write) {
        append(out_, R"(,"{}":[{})", key, list.empty() ? "" : "\n");
        write_each(list, write, ",\n");
        out_ += ']';
    }

    void write_mix(const Mix& mix) {
        const auto write_row = [&](const Mix::Row& row) {
            append(out_, R"({}:{{"Ir":{},"DIr":{}}})", json_string(row.name), row.executed, row.present);
        };
        out_ += R"(,"mix":{"classes":{)";
        write_each(mix.classes, write_row);
        out_ += R"(},"mnemonics":{)";
        write_each(mix.mnemonics, write_row);
        out_ += R"(},"access_sizes":[)";
        write_each(mix.access_sizes, [&](const auto& entry) {
            append(out_, R"({{"bytes":{},"reads":{},"writes":{}}})", entry.first, entry.second.reads,
                   entry.second.writes);
        });
        out_ += "]}";
    }

    [[nodiscard]] Json cost_json(const Cost& cost) const {
        Json json;
        for (const Event& event : cost_events_) {
            json[event.name] = event.of_cost(cost);
        }
        return json;
    }

    [[nodiscard]] Json estimates_json(const Cost& cost) const {
        if (!model_.cache_simulated && options_.clock_rate == 0) {
            return nullptr;
        }
        Json json{{"cycles", estimated_cycles(cost)}, {"bytes_per_cycle", estimated_bandwidth(cost, 0)}};
        if (options_.clock_rate != 0) {
            json["seconds"] = static_cast<double>(estimated_cycles(cost)) / options_.clock_rate;
            json["bytes_per_second"] = estimated_bandwidth(cost, options_.clock_rate);
        }
        return json;
    }

    [[nodiscard]] Json header() const {
        return {{"format", json_format_name},
                {"version", json_format_version},
                {"emucov", version()},
                {"commands", model_.commands},
                {"settings", model_.settings},
                {"cpus", model_.cpus},
                {"profiles", model_.profile_count},
                {"cache_simulated", model_.cache_simulated},
                {"counting",
                 {{"branches", model_.branch_mode == BranchMode::Source ? "source" : "machine"},
                  {"discarded", model_.counts_discarded},
                  {"compiler_code", model_.counts_compiler_code},
                  {"markers", model_.uses_markers},
                  {"baseline", model_.has_baseline}}},
                {"root", model_.root},
                {"totals", totals_json(model_.totals)},
                {"change", change_json(options_.change)},
                {"cost", cost_json(model_.cost)},
                {"estimates", estimates_json(model_.cost)},
                {"facts", facts_json(facts_of(model_))}};
    }

    void write_branch(const Branch& branch) {
        const auto outcomes = std::views::iota(std::size_t{0}, branch.outcomes.size());
        append(out_, R"({{"kind":"{}",)", branch_kinds[static_cast<int>(branch.kind)]);
        if (branch.from_source()) {
            append(out_, R"("column":{},"text":{},"labels":[)", branch.column, json_string(branch.text));
            write_each(outcomes, [&](std::size_t outcome) { out_ += json_string(outcome_label(branch, outcome)); });
            out_ += R"(],"undecided":[)";
            write_each(outcomes, [&](std::size_t outcome) { out_ += branch.is_undecided(outcome) ? "true" : "false"; });
            out_ += ']';
        } else {
            append(out_, R"("binary":{},"address":"{:#x}")", branch.site.binary,
                   model_.instruction(branch.site).address);
        }
        out_ += R"(,"outcomes":[)";
        write_each(branch.outcomes, [&](std::uint64_t count) { out_ += std::to_string(count); });
        out_ += "]}";
    }

    void write_line(const Line& line) {
        append(out_, R"({{"line":{},"state":"{}","count":{},"Ir":{})", line.number,
               line_states[static_cast<int>(line.state())], line.count, line.ir);
        if (!line.reason.empty()) {
            append(out_, R"(,"reason":{})", json_string(line.reason));
        }
        if (!line.tests.empty()) {
            out_ += R"(,"tests":[)";
            write_each(line.tests, [&](const TestHit& hit) { append(out_, "{}", hit.test); });
            out_ += ']';
        }
        out_ += R"(,"branches":[)";
        write_each(line.branches, [&](const Branch& branch) { write_branch(branch); });
        out_ += ']';
        if (!line.decisions.empty()) {
            out_ += R"(,"decisions":[)";
            write_each(line.decisions, [&](const Decision& decision) { out_ += dump(decision_json(decision)); });
            out_ += ']';
        }
        write_mix(mixes_.of(line.instructions));
        out_ += '}';
    }

    [[nodiscard]] Json function_json(const SourceFile& file, const Function& function) const {
        const FunctionFigures figures = figures_of(model_, file, function);
        Json routines = Json::array();
        for (const std::uint32_t routine : function.routines) {
            if (routines_.has(routine)) {
                routines.push_back(routines_[routine]);
            }
        }
        return {{"name", function.name},
                {"symbol", function.symbol},
                {"line", function.line},
                {"end_line", function.end_line},
                {"state", function.count != 0  ? "hit"
                          : function.undecided ? "undecided"
                                               : "missed"},
                {"count", function.count},
                {"reason", function.reason},
                {"parsed", function.parsed},
                {"lines", ratio_json(figures.lines)},
                {"branches", ratio_json(figures.branches)},
                {"routines", std::move(routines)}};
    }

    void write_file(std::uint32_t index) {
        const SourceFile& file = model_.files[index];
        options_.progress("writing JSON for files", index, model_.files.size());
        Json json{{"path", file.path}, {"name", file.name}, {"in_scope", file.in_scope}};
        if (!file.in_scope) {
            out_ += dump(json);
            return;
        }
        json["found"] = file.found;
        json["stale"] = file.stale;
        json["optimised_without_source"] = file.optimised_without_source;
        json["totals"] = totals_json(file.totals);
        json["Ir"] = file.ir;
        json["facts"] = facts_json(facts_of(model_, file));
        open(json);
        write_list("exclusions", file.exclusions,
                   [&](const Exclusion& exclusion) { out_ += dump(exclusion_json(exclusion)); });
        write_list("functions", file.functions,
                   [&](const Function& function) { out_ += dump(function_json(file, function)); });
        write_list("lines", file.lines, [&](const Line& line) { write_line(line); });
        out_ += '}';
    }

    [[nodiscard]] Json stack_json(const DeepestStack& stack) const {
        Json chain = Json::array();
        for (const DeepestStack::Frame& frame : stack.chain) {
            chain.push_back({{"name", frame.name},
                             {"routine", routines_[frame.routine]},
                             {"bytes", frame.bytes},
                             {"omitted_after", frame.omitted_after}});
        }
        return {{"name", stack.name},
                {"kind", stack_kind_names[static_cast<std::size_t>(stack.kind)]},
                {"variable", stack.variable},
                {"bytes", stack.bytes},
                {"chain", std::move(chain)}};
    }

    [[nodiscard]] Json binary_json(const Binary& binary) const {
        return {{"path", binary.path},
                {"hash", binary.hash},
                {"architecture", binary.architecture},
                {"cpu", binary.cpu != nullptr ? Json(binary.cpu->name) : Json()},
                {"has_lines", binary.has_lines},
                {"baseline", binary.baseline},
                {"cost", cost_json(binary.cost)}};
    }

    void write_instruction(InstructionRef ref) {
        const Binary& binary = model_.binaries[ref.binary];
        const CodeInstruction& instruction = model_.instruction(ref);
        const Execution& execution = model_.execution(ref);
        const InstructionText text = disassembler_.text(ref);
        append(out_, R"({{"address":"{:#x}","size":{},"mnemonic":{},"operands":{},"class":"{}")", instruction.address,
               instruction.size, json_string(text.mnemonic), json_string(text.operands), describe(instruction.kind));
        append(out_, R"(,"file":{},"line":{},"MrSize":{},"MwSize":{},"count":{})", files_.text(instruction.file),
               instruction.line, instruction.reads.bytes(), instruction.writes.bytes(), execution.count);
        if (instruction.flow != Flow::Next) {
            append(out_, R"(,"flow":"{}")", flows[static_cast<int>(instruction.flow)]);
        }
        if (instruction.conditional || instruction.predicated || instruction.repeats) {
            append(out_, R"(,"taken":{})", execution.taken);
        }
        if (instruction.exemption != Exemption::None) {
            append(out_, R"(,"exempt":{})", json_string(describe(instruction.exemption)));
        }
        if (instruction.ran()) {
            out_ += R"(,"cost":{)";
            write_each(cost_events_, [&](const Event& event) {
                append(out_, R"("{}":{})", event.name, event.of_cost(execution.cost));
            });
            out_ += '}';
        }
        if (const std::span<const Jump> jumps = binary.jumps_from(ref.index); !jumps.empty()) {
            out_ += R"(,"jumps":[)";
            write_each(jumps, [&](const Jump& jump) {
                append(out_, R"({{"to":"{:#x}","taken":{}}})", binary.instructions[jump.to].address, jump.taken);
            });
            out_ += ']';
        }
        out_ += '}';
    }

    void write_routine(std::uint32_t index) {
        const Routine& routine = model_.routines[index];
        options_.progress("writing JSON for functions", index, model_.routines.size());
        open({{"name", routine.name},
              {"symbol", routine.symbol},
              {"binary", routine.binary},
              {"address", hexadecimal(routine.address)},
              {"file", files_[routine.file]},
              {"line", routine.line},
              {"in_scope", routine.in_scope},
              {"calls", routine.calls},
              {"self", cost_json(routine.self)},
              {"inclusive", cost_json(routine.inclusive)},
              {"estimates", estimates_json(routine.self)},
              {"facts", facts_json(facts_of(model_, routine))}});
        write_mix(mixes_.of(routine));
        std::vector<InstructionRef> instructions;
        list_instructions(routine, instructions);
        write_list("instructions", instructions, [&](InstructionRef ref) { write_instruction(ref); });
        out_ += '}';
    }

    [[nodiscard]] Json call_json(const CallArc& arc) const {
        return {{"caller", routines_[arc.caller]},
                {"site", arc.site ? Json(hexadecimal(model_.instruction(*arc.site).address)) : Json()},
                {"callee", routines_[arc.callee]},
                {"target", hexadecimal(model_.instruction(arc.target).address)},
                {"count", arc.count},
                {"inclusive", cost_json(arc.inclusive)}};
    }

    const Model& model_;
    const ReportOptions& options_;
    MixCounter mixes_;
    Disassembler disassembler_;
    Numbering files_;
    Numbering routines_;
    std::vector<std::uint32_t> kept_routines_;
    std::vector<Event> cost_events_;
    std::string out_;
};

} // namespace

std::string render_json(const Model& model, const ReportOptions& options) {
    return JsonWriter(model, options).render();
}

} // namespace emucov
