#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace emucov {

/// The events of some instructions that do not depend on how often they ran.
struct Facts {
    std::uint64_t instructions = 0; ///< DIr.
    std::uint64_t covered = 0;      ///< CovIr.
    std::uint64_t integer = 0;      ///< DInt.
    std::uint64_t floating = 0;     ///< DFp.
    std::uint64_t read_size = 0;    ///< MrSize.
    std::uint64_t write_size = 0;   ///< MwSize.

    void add(const CodeInstruction& instruction);
    Facts& operator+=(const Facts& other);
};

Facts facts_of(const Model& model, const Routine& routine);
Facts facts_of(const Model& model, const Line& line);
Facts facts_of(const Model& model, const SourceFile& file);
/// The facts of all routines for which is_reported holds.
Facts facts_of(const Model& model);

/// Something that is counted, under its Callgrind name. Exactly one of the two sources is set.
struct Event {
    const char* name = nullptr;
    const char* description = nullptr;
    std::uint64_t (*of_cost)(const Cost&) = nullptr;
    std::uint64_t Facts::* of_facts = nullptr;
    bool needs_cache_simulation = false;

    [[nodiscard]] std::uint64_t value(const Cost& cost, const Facts& facts) const {
        return of_cost != nullptr ? of_cost(cost) : facts.*of_facts;
    }
};

/// Every event, in the order of the callgrind file.
std::span<const Event> all_events();

/// The events that the model has figures for.
std::vector<Event> events_of(const Model& model);

inline constexpr std::uint64_t first_level_miss_cycles = 10;
inline constexpr std::uint64_t last_level_miss_cycles = 100;

std::uint64_t first_level_misses(const Cost& cost);
std::uint64_t last_level_misses(const Cost& cost);
std::uint64_t bytes_moved(const Cost& cost);

/// Ir plus the penalties for misses.
std::uint64_t estimated_cycles(const Cost& cost);

/// Bytes per estimated cycle, or per second if the clock rate is not 0.
double estimated_bandwidth(const Cost& cost, double clock_rate);

/// The estimated bandwidth with its unit, as in "0.52 B/cycle" or "87.4 MB/s".
std::string describe_bandwidth(const Cost& cost, double clock_rate);

/// As in "1.25 ms".
std::string describe_time(const Cost& cost, double clock_rate);

/// The routines that ran, by falling self cost; in a static model all of them, by falling size.
std::vector<std::uint32_t> hottest_routines(const Model& model);

} // namespace emucov
