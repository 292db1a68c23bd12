#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

// The figures that several formats show are computed here, so that the formats agree.

/// The covered part in units of 1/`scale`. It is rounded down, so that only full coverage reads as 100%. A ratio of
/// 0 to 0 counts as full.
std::uint64_t scaled(Ratio ratio, std::uint64_t scale);

/// As in "99.9%", rounded down; "-" for 0 of 0.
std::string percent(Ratio ratio);

/// As in "1,204/1,310".
std::string fraction(Ratio ratio);

/// As in "1 file" and "1,200 files".
std::string counted(std::uint64_t count, std::string_view noun);

/// How many of `count` rows are shown. A `top` of 0 is no limit.
std::size_t rows_shown(std::size_t count, std::size_t top);

/// As in "a, b and 7 more".
std::string list_some(const std::vector<std::string>& items, std::size_t top);

/// One of the four kinds of coverage that every report has. MC/DC is shown apart, where there are decisions.
struct Measure {
    const char* name;
    const char* heading;
    Ratio Totals::* ratio;
};

inline constexpr Measure measures[] = {{"lines", "Lines", &Totals::lines},
                                       {"branches", "Branches", &Totals::branches},
                                       {"functions", "Functions", &Totals::functions},
                                       {"instructions", "Instructions", &Totals::instructions}};

inline constexpr Measure mcdc_measure = {"mcdc", "MC/DC", &Totals::mcdc};

/// The runs of missed lines, as in "12-15" and "20", and those of undecided lines, as in "31-32?". Lines that are not
/// counted do not end a run. If `only` is given, it is sorted, and a line that is not in it ends a run.
std::vector<std::string> missed_ranges(const SourceFile& file, const std::vector<const Line*>* only = nullptr);

/// The conditions of the decisions that start on a line, and how many of them MC/DC covers.
Ratio mcdc_ratio(const Line& line);

/// The lines between a function's first and last, with those of whatever is nested in it.
std::span<const Line> lines_of(const SourceFile& file, const Function& function);

/// The coverage and cost of those lines. A function that was never entered covers none, even if other code ran them.
/// Functions that start on one line, such as template instances, each get their own lines and machine branches unless
/// they were inlined. They share their source branches.
struct FunctionFigures {
    Ratio lines;
    Ratio branches;
    std::uint64_t instructions = 0; ///< The size of its code, inlined copies included.
    std::uint64_t ir = 0;
};

FunctionFigures figures_of(const Model& model, const SourceFile& file, const Function& function);

/// Whether the model comes from `emucov static`, so that nothing in it ran.
bool is_static(const Model& model);

/// The names of the programs.
std::string default_title(const Model& model);

std::string file_name_of(const std::string& path);

/// A routine's name. One without a symbol is named by its address and its binary, as in "0x27280 in libc.so.6".
std::string label_of(const Model& model, const Routine& routine);

/// As in "src/ring.c:12", with the name of its binary if several programs ran or it has no source.
std::string place_of(const Model& model, const Routine& routine);

/// Whether it ran, is in scope, or belongs to a static model. The model holds the others only for some formats.
bool is_reported(const Model& model, const Routine& routine);

} // namespace emucov
