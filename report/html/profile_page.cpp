#include "report/analysis/call_graph.hpp"
#include "report/analysis/events.hpp"
#include "report/analysis/figures.hpp"
#include "report/analysis/mix.hpp"
#include "report/html/pages.hpp"
#include "support/text.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

namespace emucov {
namespace {

using nlohmann::json;

json card(std::string_view heading, const std::string& value, const std::string& detail) {
    return {{"heading", heading}, {"value", value}, {"detail", detail}};
}

class ProfilePage {
public:
    ProfilePage(const Model& model, const ReportOptions& options)
        : model_(model), clock_rate_(options.clock_rate), graph_(model), mixes_(model),
          estimates_(!is_static(model) && (model.cache_simulated || options.clock_rate != 0)) {}

    Page make() {
        const Mix mix = mixes_.of_program();
        json values{
            {"heading", "Profile"},
            {"cards", is_static(model_) ? fact_cards() : cost_cards()},
            {"columns", columns()},
            {"mixes", json::array({mix_table("Class", mix, mix.classes), mix_table("Mnemonic", mix, mix.mnemonics)})},
            {"access_sizes", access_rows(mix)},
            {"estimates", estimates_},
            {"cache_simulated", model_.cache_simulated},
            {"first_level_cycles", first_level_miss_cycles},
            {"last_level_cycles", last_level_miss_cycles}};
        json& rows = values["functions"] = json::array();
        for (const std::uint32_t index : hottest_routines(model_)) {
            rows.push_back(function_row(index));
        }
        return {.values = std::move(values), .data = data().dump()};
    }

private:
    [[nodiscard]] json fact_cards() const {
        const Facts facts = facts_of(model_);
        json cards = json::array();
        for (const Event& event : events_of(model_)) {
            cards.push_back(card(event.description, with_commas(event.value({}, facts)), event.name));
        }
        return cards;
    }

    [[nodiscard]] json cost_cards() const {
        const Cost& cost = model_.cost;
        json cards =
            json::array({card("Instructions executed", with_commas(cost.instructions), "Ir"),
                         card("Bytes read", with_commas(cost.read_bytes), counted(cost.reads, "read")),
                         card("Bytes written", with_commas(cost.written_bytes), counted(cost.writes, "write"))});
        if (model_.cache_simulated) {
            cards.push_back(card("First-level misses", with_commas(first_level_misses(cost)),
                                 with_commas(last_level_misses(cost)) + " last-level"));
        }
        if (estimates_) {
            cards.push_back(card("Estimated cycles", with_commas(estimated_cycles(cost)),
                                 (clock_rate_ != 0 ? describe_time(cost, clock_rate_) + " · " : "") +
                                     describe_bandwidth(cost, clock_rate_)));
        }
        return cards;
    }

    [[nodiscard]] std::vector<std::string> columns() const {
        std::vector<std::string> names;
        if (is_static(model_)) {
            for (const Event& event : events_of(model_)) {
                names.emplace_back(event.name);
            }
            return names;
        }
        names = {"Self Ir", "Inclusive Ir", "Calls", "Bytes read", "Bytes written"};
        if (model_.cache_simulated) {
            names.insert(names.end(), {"L1 misses", "LL misses"});
        }
        if (estimates_) {
            names.emplace_back("Est. cycles");
        }
        return names;
    }

    [[nodiscard]] std::vector<std::uint64_t> numbers(const Routine& routine) const {
        std::vector<std::uint64_t> values;
        if (is_static(model_)) {
            const Facts facts = facts_of(model_, routine);
            for (const Event& event : events_of(model_)) {
                values.push_back(event.value({}, facts));
            }
            return values;
        }
        const Cost& self = routine.self;
        values = {self.instructions, routine.inclusive.instructions, routine.calls, self.read_bytes,
                  self.written_bytes};
        if (model_.cache_simulated) {
            values.insert(values.end(), {first_level_misses(self), last_level_misses(self)});
        }
        if (estimates_) {
            values.push_back(estimated_cycles(self));
        }
        return values;
    }

    static json share_values(std::string_view name, Ratio share) {
        constexpr std::uint64_t bar_scale = 1000;
        return {{"name", printable(name)},
                {"count", with_commas(share.covered)},
                {"percent", percent(share)},
                {"bar", scaled(share, bar_scale)}};
    }

    [[nodiscard]] json function_row(std::uint32_t index) const {
        const Routine& routine = model_.routines[index];
        json row =
            share_values(routine.name, is_static(model_) ? Ratio{routine.last - routine.first,
                                                                 model_.binaries[routine.binary].instructions.size()}
                                                         : Ratio{routine.self.instructions, model_.cost.instructions});
        row["index"] = index;
        row["place"] = printable(place_of(model_, routine));
        row["href"] = link_to(model_, routine.file, routine.line);
        row["bandwidth"] = describe_bandwidth(routine.self, clock_rate_);
        row["bytes_per_cycle"] = estimated_bandwidth(routine.self, 0);
        for (const std::uint64_t value : numbers(routine)) {
            row["numbers"].push_back(with_commas(value));
        }
        return row;
    }

    [[nodiscard]] std::uint64_t weight(const Mix::Row& row) const {
        return is_static(model_) ? row.present : row.executed;
    }

    [[nodiscard]] json mix_table(std::string_view heading, const Mix& mix, const std::vector<Mix::Row>& rows) const {
        json list = json::array();
        for (const Mix::Row& row : rows) {
            if (weight(row) != 0) {
                list.push_back(
                    share_values(row.name, {weight(row), is_static(model_) ? mix.present : mix.cost.instructions}));
            }
        }
        return {{"heading", heading}, {"rows", std::move(list)}};
    }

    static json access_rows(const Mix& mix) {
        std::uint64_t total = 0;
        for (const auto& [size, traffic] : mix.access_sizes) {
            total += traffic.reads + traffic.writes;
        }
        json rows = json::array();
        for (const auto& [size, traffic] : mix.access_sizes) {
            json& row = rows.emplace_back(share_values(with_commas(size), {traffic.reads + traffic.writes, total}));
            row["reads"] = with_commas(traffic.reads);
            row["writes"] = with_commas(traffic.writes);
        }
        return rows;
    }

    static json neighbours(const std::vector<CallGraph::Neighbour>& list) {
        json rows = json::array();
        for (const CallGraph::Neighbour& each : list) {
            rows.push_back({each.routine, each.calls, each.ir});
        }
        return rows;
    }

    json routine_data(std::uint32_t index) {
        const auto counts = [&](const std::vector<Mix::Row>& list) {
            json rows = json::array();
            for (const Mix::Row& row : list) {
                if (weight(row) != 0) {
                    rows.push_back(json::array({row.name, weight(row)}));
                }
            }
            return rows;
        };
        const Routine& routine = model_.routines[index];
        const Mix mix = mixes_.of(routine);
        return {{"name", printable(routine.name)},
                {"own", routine.in_scope},
                {"self", routine.self.instructions},
                {"inclusive", routine.inclusive.instructions},
                {"href", link_to(model_, routine.file, routine.line)},
                {"callers", neighbours(graph_.callers(index))},
                {"callees", neighbours(graph_.callees(index))},
                {"classes", counts(mix.classes)},
                {"mnemonics", counts(mix.mnemonics)}};
    }

    json data() {
        json routines = json::object();
        for (std::uint32_t index = 0; index < model_.routines.size(); ++index) {
            const Routine& routine = model_.routines[index];
            if (is_static(model_) || routine.inclusive.instructions + routine.calls != 0 ||
                !graph_.callees(index).empty()) {
                routines[std::to_string(index)] = routine_data(index);
            }
        }
        // Every program starts at a function of the same name, so the flame graph names the binary where that helps.
        std::map<std::string_view, std::set<std::uint32_t>> binaries_by_name;
        for (const Routine& routine : model_.routines) {
            if (routine.inclusive.instructions != 0) {
                binaries_by_name[routine.name].insert(routine.binary);
            }
        }
        for (std::uint32_t index = 0; index < model_.routines.size(); ++index) {
            const Routine& routine = model_.routines[index];
            const bool needs_binary = graph_.callers(index).empty() || routine.name == "_start" ||
                                      routine.name.starts_with("0x") || binaries_by_name[routine.name].size() > 1;
            if (const auto found = routines.find(std::to_string(index)); found != routines.end() && needs_binary) {
                (*found)["binary"] = printable(file_name_of(model_.binaries[routine.binary].path));
            }
        }
        return {{"total", model_.cost.instructions},
                {"routines", std::move(routines)},
                {"roots", neighbours(graph_.roots())}};
    }

    const Model& model_;
    double clock_rate_;
    CallGraph graph_;
    MixCounter mixes_;
    bool estimates_;
};

} // namespace

Page profile_page(const Model& model, const ReportOptions& options) {
    return ProfilePage(model, options).make();
}

} // namespace emucov
