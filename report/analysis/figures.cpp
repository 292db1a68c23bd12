#include "report/analysis/figures.hpp"

#include "report/append.hpp"
#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace emucov {
namespace {

/// Whether other functions have the same lines, and its own routines account for every time that it was entered.
bool can_be_told_apart(const Model& model, const SourceFile& file, const Function& function) {
    std::uint64_t calls = 0;
    for (const std::uint32_t index : function.routines) {
        calls += model.routines[index].calls;
    }
    return !function.routines.empty() && calls >= function.count &&
           std::ranges::equal_range(file.functions, function.line, {}, &Function::line).size() > 1;
}

/// Adds the part of a line that lies in the function's own routines.
void add_own_share(FunctionFigures& figures, const Model& model, const Function& function, const Line& line) {
    bool has_code = false;
    bool ran = false;
    for (const std::uint32_t index : function.routines) {
        const Routine& routine = model.routines[index];
        auto ref = std::ranges::lower_bound(line.instructions, InstructionRef{routine.binary, routine.first});
        for (; ref != line.instructions.end() && *ref < InstructionRef{routine.binary, routine.last}; ++ref) {
            has_code = true;
            ++figures.instructions;
            ran = ran || model.instruction(*ref).ran();
            figures.ir += model.execution(*ref).cost.instructions;
        }
    }
    for (const Branch& branch : line.branches) {
        if (branch.from_source() ||
            std::ranges::count(function.routines, model.instruction(branch.site).routine) != 0) {
            figures.branches += branch.ratio();
        }
    }
    if (line.counted) {
        figures.lines.add(line.count != 0 && (ran || !has_code), line.undecided);
    }
}

} // namespace

std::uint64_t scaled(Ratio ratio, std::uint64_t scale) {
    return ratio.total == 0 ? scale : static_cast<std::uint64_t>(__uint128_t{ratio.covered} * scale / ratio.total);
}

std::string percent(Ratio ratio) {
    const std::uint64_t tenths = scaled(ratio, 1000);
    return ratio.total == 0 ? "-" : fmt::format("{}.{}%", tenths / 10, tenths % 10);
}

std::string fraction(Ratio ratio) {
    return fmt::format("{}/{}", with_commas(ratio.covered), with_commas(ratio.total));
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::size_t rows_shown(std::size_t count, std::size_t top) {
    return top == 0 ? count : std::min(count, top);
}

std::string list_some(const std::vector<std::string>& items, std::size_t top) {
    const std::size_t shown = rows_shown(items.size(), top);
    std::string text;
    for (std::size_t index = 0; index < shown; ++index) {
        append(text, "{}{}", index == 0 ? "" : ", ", items[index]);
    }
    return shown < items.size() ? fmt::format("{} and {} more", text, with_commas(items.size() - shown)) : text;
}

std::vector<std::string> missed_ranges(const SourceFile& file, const std::vector<const Line*>* only) {
    std::vector<std::string> ranges;
    const Line* first = nullptr;
    for (const Line& line : file.counted_lines()) {
        const char* mark = line.undecided ? "?" : "";
        if (line.count != 0 || (only != nullptr && !std::ranges::binary_search(*only, &line))) {
            first = nullptr;
        } else if (first == nullptr || first->undecided != line.undecided) {
            first = &line;
            ranges.push_back(fmt::format("{}{}", line.number, mark));
        } else {
            ranges.back() = fmt::format("{}-{}{}", first->number, line.number, mark);
        }
    }
    return ranges;
}

Ratio mcdc_ratio(const Line& line) {
    Ratio ratio;
    for (const Decision& decision : line.decisions) {
        ratio += decision.ratio();
    }
    return ratio;
}

std::span<const Line> lines_of(const SourceFile& file, const Function& function) {
    return {std::ranges::lower_bound(file.lines, function.line, {}, &Line::number),
            std::ranges::upper_bound(file.lines, std::max(function.line, function.end_line), {}, &Line::number)};
}

FunctionFigures figures_of(const Model& model, const SourceFile& file, const Function& function) {
    const bool own_share = can_be_told_apart(model, file, function);
    FunctionFigures figures;
    for (const Line& line : lines_of(file, function)) {
        if (own_share) {
            add_own_share(figures, model, function, line);
            continue;
        }
        figures.instructions += line.instruction_ratio.total;
        figures.ir += line.ir;
        figures.branches += line.branch_ratio();
        if (line.counted) {
            figures.lines.add(line.count != 0, line.undecided);
        }
    }
    if (function.count == 0) {
        const auto none_of = [&](Ratio ratio) {
            return Ratio{0, ratio.total, function.undecided ? ratio.covered + ratio.undecided : 0};
        };
        return {.lines = none_of(figures.lines),
                .branches = none_of(figures.branches),
                .instructions = figures.instructions};
    }
    return figures;
}

bool is_static(const Model& model) {
    return model.profile_count == 0;
}

std::string default_title(const Model& model) {
    constexpr std::size_t most_names = 3;
    std::set<std::string> names;
    for (const std::string& command : model.commands) {
        names.insert(file_name_of(command));
    }
    if (names.empty()) {
        return model.binaries.empty() ? "emucov" : file_name_of(model.binaries.front().path);
    }
    if (names.size() > most_names) {
        return counted(names.size(), "program");
    }
    return list_some({names.begin(), names.end()}, 0);
}

std::string file_name_of(const std::string& path) {
    return path.substr(path.rfind('/') + 1);
}

std::string label_of(const Model& model, const Routine& routine) {
    return routine.name.starts_with("0x")
               ? fmt::format("{} in {}", routine.name, file_name_of(model.binaries[routine.binary].path))
               : routine.name;
}

std::string place_of(const Model& model, const Routine& routine) {
    std::string binary = file_name_of(model.binaries[routine.binary].path);
    if (routine.file == no_index) {
        return binary;
    }
    const SourceFile& file = model.files[routine.file];
    const std::string place = fmt::format("{}:{}", file.in_scope ? file.name : file_name_of(file.name), routine.line);
    return model.commands.size() > 1 ? fmt::format("{} in {}", place, binary) : place;
}

bool is_reported(const Model& model, const Routine& routine) {
    return is_static(model) || routine.in_scope || routine.self.instructions != 0 || routine.calls != 0;
}

} // namespace emucov
