// The whole model as JSON; docs/formats.md has the schema. Each element of a long list is built and written by itself,
// on a line of its own, so memory follows the size of the text.

#include "report/analysis/events.hpp"
#include "report/analysis/figures.hpp"
#include "report/analysis/mix.hpp"
#include "report/append.hpp"
#include "report/formats.hpp"
#include "report/writers/json_format.hpp"
#include "support/text.hpp"
#include "targets/target.hpp"

#include <nlohmann/json.hpp>

namespace emucov {
namespace {

using Json = nlohmann::ordered_json;

// In the order of their enumerations.
constexpr const char* line_states[] = {"uncounted", "missed", "partial", "hit"};
constexpr const char* branch_kinds[] = {"conditional", "predicate", "table"};
constexpr const char* flows[] = {"next", "jump", "call", "return"};

const char* name_of(Note::Kind kind) {
    switch (kind) {
    case Note::Kind::NothingInScope:
        return "nothing_in_scope";
    case Note::Kind::NoDebugInformation:
        return "no_debug_information";
    case Note::Kind::DamagedDebugInformation:
        return "damaged_debug_information";
    case Note::Kind::MissingSources:
        return "missing_sources";
    case Note::Kind::StaleSource:
        return "stale_source";
    case Note::Kind::EarlierBuild:
        return "earlier_build";
    case Note::Kind::MissingBinary:
        return "missing_binary";
    case Note::Kind::MixedSettings:
        return "mixed_settings";
    case Note::Kind::UnbalancedMarker:
        return "unbalanced_marker";
    default:
        return "other";
    }
}

/// As text, because many readers keep only 53 bits of a number.
std::string hexadecimal(std::uint64_t address) {
    return fmt::format("{:#x}", address);
}

Json ratio_json(Ratio ratio) {
    return {{"covered", ratio.covered}, {"total", ratio.total}};
}

Json totals_json(const Totals& totals) {
    Json json;
    for (const Measure& measure : measures) {
        json[measure.name] = ratio_json(totals.*measure.ratio);
    }
    return json;
}

Json facts_json(const Facts& facts) {
    Json json;
    for (const Event& event : all_events()) {
        if (event.of_facts != nullptr) {
            json[event.name] = facts.*event.of_facts;
        }
    }
    return json;
}

Json mix_json(const Mix& mix) {
    const auto rows_json = [](const std::vector<Mix::Row>& rows) {
        Json json = Json::object();
        for (const Mix::Row& row : rows) {
            Json& counts = json[std::string(row.name)];
            counts["Ir"] = row.executed;
            counts["DIr"] = row.present;
        }
        return json;
    };
    Json sizes = Json::array();
    for (const auto& [size, traffic] : mix.access_sizes) {
        sizes.push_back({{"bytes", size}, {"reads", traffic.reads}, {"writes", traffic.writes}});
    }
    Json json;
    json["classes"] = rows_json(mix.classes);
    json["mnemonics"] = rows_json(mix.mnemonics);
    json["access_sizes"] = std::move(sizes);
    return json;
}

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

    Json operator[](std::uint32_t index) const {
        return index != no_index && numbers_[index] != no_index ? Json(numbers_[index]) : Json();
    }

private:
    std::vector<std::uint32_t> numbers_;
};

class JsonWriter {
public:
    JsonWriter(const Model& model, const ReportOptions& options)
        : model_(model), options_(options), mixes_(model), disassembler_(model), files_(model.files.size()),
          routines_(model.routines.size()) {}

    std::string render() {
        choose_elements();
        out_ = dump(header());
        out_.pop_back();
        write_list("notes", model_.notes,
                   [](const Note& note) { return Json{{"kind", name_of(note.kind)}, {"text", note.text}}; });
        write_list("files", files_.finish(), [&](std::uint32_t index) { return file_json(model_.files[index]); });
        write_list("discarded", model_.discarded, [&](const DiscardedFunction& function) {
            return Json{{"name", function.name}, {"file", files_[function.file]}, {"line", function.line}};
        });
        write_list("binaries", model_.binaries, [&](const Binary& binary) { return binary_json(binary); });
        write_list("routines", kept_routines_,
                   [&](std::uint32_t index) { return routine_json(model_.routines[index]); });
        write_list("calls", model_.calls, [&](const CallArc& arc) { return call_json(arc); });
        out_ += "}\n";
        return std::move(out_);
    }

private:
    static std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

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

    template <typename List, typename ToJson>
    void write_list(std::string_view key, const List& list, ToJson to_json) {
        append(out_, ",\n\"{}\":[", key);
        std::string_view separator = "\n";
        for (const auto& element : list) {
            out_ += std::exchange(separator, ",\n");
            out_ += dump(to_json(element));
        }
        out_ += ']';
    }

    [[nodiscard]] Json cost_json(const Cost& cost) const {
        Json json;
        for (const Event& event : all_events()) {
            if (event.of_cost != nullptr && (model_.cache_simulated || !event.needs_cache_simulation)) {
                json[event.name] = event.of_cost(cost);
            }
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

    Json header() {
        return {{"format", json_format_name},
                {"version", json_format_version},
                {"emucov", version()},
                {"commands", model_.commands},
                {"settings", model_.settings},
                {"profiles", model_.profile_count},
                {"cache_simulated", model_.cache_simulated},
                {"root", model_.root},
                {"totals", totals_json(model_.totals)},
                {"cost", cost_json(model_.cost)},
                {"estimates", estimates_json(model_.cost)},
                {"facts", facts_json(facts_of(model_))},
                {"mix", mix_json(mixes_.of_program())}};
    }

    Json line_json(const Line& line) {
        Json branches = Json::array();
        for (const Branch& branch : line.branches) {
            branches.push_back({{"kind", branch_kinds[static_cast<int>(branch.kind)]},
                                {"binary", branch.site.binary},
                                {"address", hexadecimal(model_.instruction(branch.site).address)},
                                {"outcomes", branch.outcomes}});
        }
        Json json;
        json["line"] = line.number;
        json["state"] = line_states[static_cast<int>(line.state())];
        json["count"] = line.count;
        json["Ir"] = line.ir;
        json["branches"] = std::move(branches);
        json["mix"] = mix_json(mixes_.of(line.instructions));
        return json;
    }

    [[nodiscard]] Json function_json(const SourceFile& file, const Function& function) const {
        const FunctionFigures figures = figures_of(file, function);
        Json routines = Json::array();
        for (const std::uint32_t routine : function.routines) {
            if (Json number = routines_[routine]; !number.is_null()) {
                routines.push_back(std::move(number));
            }
        }
        return {{"name", function.name},
                {"symbol", function.symbol},
                {"line", function.line},
                {"end_line", function.end_line},
                {"count", function.count},
                {"lines", ratio_json(figures.lines)},
                {"branches", ratio_json(figures.branches)},
                {"routines", std::move(routines)}};
    }

    Json file_json(const SourceFile& file) {
        Json json{{"path", file.path}, {"name", file.name}, {"in_scope", file.in_scope}};
        if (!file.in_scope) {
            return json;
        }
        json["found"] = file.found;
        json["stale"] = file.stale;
        json["totals"] = totals_json(file.totals);
        json["Ir"] = file.ir;
        json["facts"] = facts_json(facts_of(model_, file));
        Json& functions = json["functions"] = Json::array();
        for (const Function& function : file.functions) {
            functions.push_back(function_json(file, function));
        }
        Json& lines = json["lines"] = Json::array();
        for (const Line& line : file.lines) {
            lines.push_back(line_json(line));
        }
        return json;
    }

    [[nodiscard]] Json binary_json(const Binary& binary) const {
        return {{"path", binary.path},
                {"hash", binary.hash},
                {"architecture", binary.architecture},
                {"cpu", binary.cpu != nullptr ? Json(binary.cpu->name) : Json()},
                {"has_lines", binary.has_lines},
                {"cost", cost_json(binary.cost)}};
    }

    Json instruction_json(InstructionRef ref) {
        constexpr std::size_t most_members = 16;
        const Binary& binary = model_.binaries[ref.binary];
        const CodeInstruction& instruction = model_.instruction(ref);
        const Execution& execution = model_.execution(ref);
        InstructionText text = disassembler_.text(ref);
        Json json = Json::object();
        json.get_ref<Json::object_t&>().reserve(most_members);
        json["address"] = hexadecimal(instruction.address);
        json["size"] = instruction.size;
        json["mnemonic"] = std::move(text.mnemonic);
        json["operands"] = std::move(text.operands);
        json["class"] = describe(instruction.kind);
        json["file"] = files_[instruction.file];
        json["line"] = instruction.line;
        json["MrSize"] = instruction.reads.bytes();
        json["MwSize"] = instruction.writes.bytes();
        json["count"] = execution.count;
        if (instruction.flow != Flow::Next) {
            json["flow"] = flows[static_cast<int>(instruction.flow)];
        }
        if (instruction.conditional || instruction.predicated || instruction.repeats) {
            json["taken"] = execution.taken;
        }
        if (instruction.exemption != Exemption::None) {
            json["exempt"] = describe(instruction.exemption);
        }
        if (instruction.ran()) {
            json["cost"] = cost_json(execution.cost);
            for (const Jump& jump : binary.jumps_from(ref.index)) {
                json["jumps"].push_back(
                    {{"to", hexadecimal(binary.instructions[jump.to].address)}, {"taken", jump.taken}});
            }
        }
        return json;
    }

    Json routine_json(const Routine& routine) {
        Json json{{"name", routine.name},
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
                  {"facts", facts_json(facts_of(model_, routine))},
                  {"mix", mix_json(mixes_.of(routine))}};
        Json& instructions = json["instructions"] = Json::array();
        for (std::uint32_t index = routine.first; index < routine.last; ++index) {
            instructions.push_back(instruction_json({routine.binary, index}));
        }
        return json;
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
    std::string out_;
};

} // namespace

std::string render_json(const Model& model, const ReportOptions& options) {
    return JsonWriter(model, options).render();
}

} // namespace emucov
