#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

// Figures that several formats show, so that they all show the same.

/// The covered part in units of 1/`scale`, rounded down, so that only all of it is ever shown as all. 0 of 0 is all.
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

/// One of the four kinds of coverage.
struct Measure {
    const char* name;
    const char* heading;
    Ratio Totals::* ratio;
};

inline constexpr Measure measures[] = {{"lines", "Lines", &Totals::lines},
                                       {"branches", "Branches", &Totals::branches},
                                       {"functions", "Functions", &Totals::functions},
                                       {"instructions", "Instructions", &Totals::instructions}};

/// The runs of missed lines, as in "12-15" and "20". Only a line that ran ends a run.
std::vector<std::string> missed_ranges(const SourceFile& file);

/// The lines between a function's first and last, with those of whatever is nested in it.
std::span<const Line> lines_of(const SourceFile& file, const Function& function);

/// The coverage and cost of those lines. A function that was never entered covers none, whoever else ran them.
/// Functions that start on one line, such as template instances, each get their own share unless they were inlined.
struct FunctionFigures {
    Ratio lines;
    Ratio branches;
    std::uint64_t ir = 0;
};

FunctionFigures figures_of(const Model& model, const SourceFile& file, const Function& function);

/// Whether Model::discarded are in the totals.
bool counts_discarded(const Model& model);

/// Whether the model is of a program that was only read.
bool is_static(const Model& model);

/// The names of the programs.
std::string default_title(const Model& model);

std::string file_name_of(const std::string& path);

/// As in "src/ring.c:12", with the name of its binary if several programs ran or it has no source.
std::string place_of(const Model& model, const Routine& routine);

/// Whether it ran, is in scope, or belongs to a static model. The model holds the others only for some formats.
bool is_reported(const Model& model, const Routine& routine);

} // namespace emucov
