#include "report/analysis/events.hpp"

#include "report/analysis/figures.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace emucov {
namespace {

template <std::uint64_t Cost::* Member>
constexpr Event cost_event(const char* name, const char* description) {
    return {.name = name, .description = description, .of_cost = [](const Cost& cost) { return cost.*Member; }};
}

template <std::uint64_t CacheMisses::* Member>
constexpr Event miss_event(const char* name, const char* description) {
    return {.name = name,
            .description = description,
            .of_cost = [](const Cost& cost) { return cost.misses.*Member; },
            .needs_cache_simulation = true};
}

constexpr Event fact_event(const char* name, const char* description, std::uint64_t Facts::* member) {
    return {.name = name, .description = description, .of_facts = member};
}

constexpr Event events[] = {
    cost_event<&Cost::instructions>("Ir", "Instructions executed"),
    fact_event("DIr", "Instructions in the binary", &Facts::instructions),
    fact_event("CovIr", "Instructions covered", &Facts::covered),
    fact_event("DInt", "Integer instructions in the binary", &Facts::integer),
    fact_event("DFp", "Floating-point instructions in the binary", &Facts::floating),
    fact_event("MrSize", "Bytes read per execution", &Facts::read_size),
    fact_event("MwSize", "Bytes written per execution", &Facts::write_size),
    cost_event<&Cost::reads>("Dr", "Data reads"),
    cost_event<&Cost::writes>("Dw", "Data writes"),
    cost_event<&Cost::read_bytes>("RdBytes", "Bytes read"),
    cost_event<&Cost::written_bytes>("WrBytes", "Bytes written"),
    miss_event<&CacheMisses::first_level_fetches>("I1mr", "First-level fetch misses"),
    miss_event<&CacheMisses::first_level_reads>("D1mr", "First-level read misses"),
    miss_event<&CacheMisses::first_level_writes>("D1mw", "First-level write misses"),
    miss_event<&CacheMisses::last_level_fetches>("ILmr", "Last-level fetch misses"),
    miss_event<&CacheMisses::last_level_reads>("DLmr", "Last-level read misses"),
    miss_event<&CacheMisses::last_level_writes>("DLmw", "Last-level write misses"),
};

/// A value in the largest unit that leaves it at least 1. Each unit is 1,000 times the one before.
std::string in_units(double value, std::initializer_list<const char*> units) {
    constexpr double rounds_to_next_unit = 999.5;
    const auto* unit = units.begin();
    for (; value >= rounds_to_next_unit && unit + 1 != units.end(); ++unit) {
        value /= 1000;
    }
    return fmt::format("{:.{}f} {}", value, value < 10 ? 2 : value < 100 ? 1 : 0, *unit);
}

} // namespace

void Facts::add(const CodeInstruction& instruction) {
    ++instructions;
    covered += instruction.ran() ? 1 : 0;
    integer += instruction.kind == InstructionClass::Integer ? 1 : 0;
    floating += instruction.kind == InstructionClass::Float ? 1 : 0;
    read_size += instruction.reads.bytes();
    write_size += instruction.writes.bytes();
}

Facts& Facts::operator+=(const Facts& other) {
    instructions += other.instructions;
    covered += other.covered;
    integer += other.integer;
    floating += other.floating;
    read_size += other.read_size;
    write_size += other.write_size;
    return *this;
}

Facts facts_of(const Model& model, const Routine& routine) {
    Facts facts;
    for (std::uint32_t index = routine.first; index < routine.last; ++index) {
        facts.add(model.instruction({routine.binary, index}));
    }
    return facts;
}

Facts facts_of(const Model& model, const Line& line) {
    Facts facts;
    for (const InstructionRef ref : line.instructions) {
        facts.add(model.instruction(ref));
    }
    return facts;
}

Facts facts_of(const Model& model, const SourceFile& file) {
    Facts facts;
    for (const Line& line : file.lines) {
        facts += facts_of(model, line);
    }
    return facts;
}

Facts facts_of(const Model& model) {
    Facts facts;
    for (const Routine& routine : model.routines) {
        if (is_reported(model, routine)) {
            facts += facts_of(model, routine);
        }
    }
    return facts;
}

std::span<const Event> all_events() {
    return events;
}

std::vector<Event> events_of(const Model& model) {
    std::vector<Event> present;
    std::ranges::copy_if(events, std::back_inserter(present), [&](const Event& event) {
        if (is_static(model)) {
            return event.of_facts != nullptr && event.of_facts != &Facts::covered;
        }
        return model.cache_simulated || !event.needs_cache_simulation;
    });
    return present;
}

std::uint64_t first_level_misses(const Cost& cost) {
    return cost.misses.first_level_fetches + cost.misses.first_level_reads + cost.misses.first_level_writes;
}

std::uint64_t last_level_misses(const Cost& cost) {
    return cost.misses.last_level_fetches + cost.misses.last_level_reads + cost.misses.last_level_writes;
}

std::uint64_t bytes_moved(const Cost& cost) {
    return cost.read_bytes + cost.written_bytes;
}

std::uint64_t estimated_cycles(const Cost& cost) {
    return cost.instructions + first_level_miss_cycles * first_level_misses(cost) +
           last_level_miss_cycles * last_level_misses(cost);
}

double estimated_bandwidth(const Cost& cost, double clock_rate) {
    const auto cycles = static_cast<double>(estimated_cycles(cost));
    const double per_cycle = cycles != 0 ? static_cast<double>(bytes_moved(cost)) / cycles : 0;
    return clock_rate != 0 ? per_cycle * clock_rate : per_cycle;
}

std::string describe_bandwidth(const Cost& cost, double clock_rate) {
    const double bandwidth = estimated_bandwidth(cost, clock_rate);
    return clock_rate != 0 ? in_units(bandwidth, {"B/s", "kB/s", "MB/s", "GB/s"}) : in_units(bandwidth, {"B/cycle"});
}

std::string describe_time(const Cost& cost, double clock_rate) {
    constexpr double nanoseconds_per_second = 1e9;
    return in_units(static_cast<double>(estimated_cycles(cost)) / clock_rate * nanoseconds_per_second,
                    {"ns", "us", "ms", "s"});
}

std::vector<std::uint32_t> hottest_routines(const Model& model) {
    const auto weight = [&](std::uint32_t index) -> std::uint64_t {
        const Routine& routine = model.routines[index];
        return is_static(model) ? routine.last - routine.first : routine.self.instructions;
    };
    std::vector<std::uint32_t> indices;
    for (std::uint32_t index = 0; index < model.routines.size(); ++index) {
        if (weight(index) != 0) {
            indices.push_back(index);
        }
    }
    std::ranges::stable_sort(indices, std::greater{}, weight);
    return indices;
}

} // namespace emucov
