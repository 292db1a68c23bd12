#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// A percentage as the user typed it. It is held and compared in whole numbers, so no rounding decides a gate.
struct Percentage {
    static constexpr std::uint64_t units_in_whole = 100'000'000;

    std::uint64_t units = 0;
    std::string text; ///< With its percent sign.

    /// Reads "80", "99.5" or "1%". Throws an Error that names the option.
    static Percentage parse(std::string_view option, std::string_view text, bool may_exceed_whole);
};

/// The least coverage that passes.
struct Gates {
    std::optional<Percentage> lines;
    std::optional<Percentage> branches;
    std::optional<Percentage> functions;
    std::optional<Percentage> instructions;
    std::optional<Percentage> mcdc;

    [[nodiscard]] bool any() const { return lines || branches || functions || instructions || mcdc; }
};

struct Change;

/// One line for each gate that the totals miss. With nothing in scope, every gate fails.
std::vector<std::string> failed_gates(const Totals& totals, const Gates& gates);

/// The same for a model, or for the changed lines alone if `change` is not null. A gate also fails if some of the code
/// that it should judge is in no total.
std::vector<std::string> failed_gates(const Model& model, const Gates& gates, const Change* change);

} // namespace emucov
