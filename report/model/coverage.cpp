#include "report/model/coverage.hpp"

#include "loader/demangle.hpp"
#include "report/model/markers.hpp"
#include "report/model/notes.hpp"
#include "report/model/source_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_set>

namespace emucov {
namespace {

using Lines = std::map<std::uint32_t, Line>;

std::span<const CodeInstruction> instructions_of(const Model& model, const Routine& routine) {
    return std::span(model.binaries[routine.binary].instructions).subspan(routine.first, routine.last - routine.first);
}

/// Recognises one object file's code in the several binaries that it was linked into, so that its branches and
/// instructions count once, and as covered if any of them covers them.
class Twins {
public:
    explicit Twins(const Model& model) : model_(model), first_(model.routines.size()) {
        using Key = std::tuple<std::string_view, std::string_view, std::size_t, std::uint64_t>;
        std::map<Key, std::uint32_t> known;
        for (std::uint32_t index = 0; index < model.routines.size(); ++index) {
            const Routine& routine = model.routines[index];
            first_[index] = index;
            if (routine.in_scope) {
                const Key key{routine.symbol, model.binaries[routine.binary].architecture, routine.last - routine.first,
                              shape_of(routine)};
                first_[index] = known.try_emplace(key, index).first->second;
            }
        }
    }

    /// The same instruction in the first binary that has it.
    [[nodiscard]] InstructionRef first(InstructionRef ref) const {
        const std::uint32_t routine = model_.instruction(ref).routine;
        const Routine& twin = model_.routines[first_[routine]];
        return {twin.binary, twin.first + (ref.index - model_.routines[routine].first)};
    }

private:
    /// Leaves out what linkers change: addresses, and the kind and size of an instruction that they relax.
    [[nodiscard]] std::uint64_t shape_of(const Routine& routine) const {
        constexpr std::uint64_t fnv_prime = 0x100000001B3;
        std::uint64_t hash = 1;
        for (const CodeInstruction& each : instructions_of(model_, routine)) {
            for (const std::uint32_t part :
                 {each.file, each.line, each.conditional ? 1U : 0U, each.predicated ? 1U : 0U}) {
                hash = (hash ^ part) * fnv_prime;
            }
        }
        return hash;
    }

    const Model& model_;
    std::vector<std::uint32_t> first_;
};

bool is_nested(const Function& function) {
    return function.symbol.starts_with("_ZZ") || function.symbol.starts_with("operator()") ||
           function.name.find('{') != std::string::npos;
}

/// A function's last line is that of its last statement, which optimised code may credit with a later function's.
void settle_end_lines(std::vector<Function>& functions) {
    std::uint32_t limit = no_index;
    std::uint32_t next_limit = no_index;
    for (std::size_t index = functions.size(); index-- > 0;) {
        Function& function = functions[index];
        if (index + 1 == functions.size() || functions[index + 1].line != function.line) {
            limit = next_limit;
        }
        function.end_line = std::clamp(function.end_line, function.line, function.parsed ? no_index : limit);
        next_limit = is_nested(function) ? next_limit : std::max(function.line, 1U) - 1;
    }
}

void make_symbols_unique(std::vector<Function>& functions) {
    std::unordered_set<std::string> taken;
    for (Function& function : functions) {
        const std::string symbol = function.symbol;
        for (unsigned attempt = 1; !taken.insert(function.symbol).second; ++attempt) {
            function.symbol = attempt == 1 ? fmt::format("{}@{}", symbol, function.line)
                                           : fmt::format("{}@{}.{}", symbol, function.line, attempt);
        }
    }
}

/// A function that one binary lacks is known there by its source alone. Another binary's DWARF may give it another
/// name, or a line in its body.
void merge_undescribed_functions(Tally::File& tally) {
    for (auto each = tally.functions.begin(); each != tally.functions.end();) {
        const Tally::TalliedFunction& own = each->second;
        const auto end = tally.functions.lower_bound({std::max(own.function.line, own.function.end_line) + 1, ""});
        const auto other = own.is_described ? end
                                            : std::find_if(tally.functions.lower_bound({own.function.line, ""}), end,
                                                           [](const auto& entry) { return entry.second.is_described; });
        if (other == end) {
            ++each;
            continue;
        }
        other->second.function.count += own.function.count;
        other->second.linked |= own.linked;
        each = tally.functions.erase(each);
    }
}

void stop_counting(Line& line) {
    line.counted = false;
    line.undecided = false;
    line.reason.clear();
    line.branches.clear();
    line.decisions.clear();
}

class CoverageBuilder {
public:
    explicit CoverageBuilder(Draft& draft) : draft_(draft), model_(draft.model) {
        for (const SourceCatalog::Entry& entry : draft.catalog.entries()) {
            model_.files.push_back({.path = entry.path, .found = entry.found, .stale = entry.stale});
        }
        lines_.resize(model_.files.size());
    }

    void build() {
        add_instructions();
        const Twins twins(model_);
        add_branches(twins);
        std::vector<std::vector<bool>> covered = covered_instructions(twins);
        for (std::uint32_t index = 0; index < model_.files.size(); ++index) {
            draft_.options.progress("reading sources", index, model_.files.size());
            if (draft_.catalog.entries()[index].in_scope) {
                finish_file(index, twins, covered);
            }
        }
        if (const std::set<std::string>& folded = draft_.tally.folded; !folded.empty()) {
            model_.notes.push_back(
                {Note::Kind::FoldedFunctions,
                 fmt::format("functions that were folded into one are undecided, because nothing tells which "
                             "of them ran: {}; compile with -fno-ipa-icf (GCC) and link without --icf",
                             name_some({folded.begin(), folded.end()}))});
        }
        std::ranges::copy(draft_.tally.unparsed | std::views::values, std::back_inserter(model_.unparsed));
        if (!unbalanced_.empty()) {
            model_.notes.push_back({Note::Kind::UnbalancedMarker,
                                    fmt::format("ignored an exclusion marker that lacks its START or STOP at {}",
                                                name_some(unbalanced_))});
        }
    }

private:
    void add_instructions() {
        for (Routine& routine : model_.routines) {
            const Binary& binary = model_.binaries[routine.binary];
            Line* line = nullptr;
            for (std::uint32_t index = routine.first; index < routine.last; ++index) {
                const CodeInstruction& instruction = binary.instructions[index];
                if (instruction.line == 0 || !draft_.catalog.entries()[instruction.file].in_scope) {
                    line = nullptr;
                    continue;
                }
                if (line == nullptr || binary.instructions[index - 1].line != instruction.line ||
                    binary.instructions[index - 1].file != instruction.file) {
                    line = &lines_[instruction.file][instruction.line];
                }
                routine.in_scope = true;
                line->instructions.push_back({routine.binary, index});
                line->ir += binary.execution_of(instruction).cost.instructions;
            }
        }
    }

    void add_branches(const Twins& twins) {
        std::vector<Tally::TalliedBranch>& branches = draft_.tally.branches;
        for (Tally::TalliedBranch& each : branches) {
            each.branch.site =
                twins.first({each.site.module, model_.binaries[each.site.module].find(each.site.address)});
        }
        std::ranges::stable_sort(branches, {},
                                 [](const auto& each) { return std::tie(each.branch.site, each.branch.kind); });
        for (Tally::TalliedBranch& each : branches) {
            std::vector<Branch>& known = lines_[each.file][each.line].branches;
            const Branch& branch = each.branch;
            if (!known.empty() && known.back().site == branch.site && known.back().kind == branch.kind &&
                known.back().outcomes.size() == branch.outcomes.size()) {
                std::ranges::transform(known.back().outcomes, branch.outcomes, known.back().outcomes.begin(),
                                       std::plus());
            } else {
                known.push_back(std::move(each.branch));
            }
        }
        branches = {};
    }

    /// For each instruction that is the first of its twins, whether any of them ran.
    [[nodiscard]] std::vector<std::vector<bool>> covered_instructions(const Twins& twins) const {
        std::vector<std::vector<bool>> covered;
        for (std::uint32_t binary = 0; binary < model_.binaries.size(); ++binary) {
            const std::vector<CodeInstruction>& instructions = model_.binaries[binary].instructions;
            covered.emplace_back(instructions.size());
            for (std::uint32_t index = 0; index < instructions.size(); ++index) {
                if (instructions[index].ran()) {
                    const InstructionRef first = twins.first({binary, index});
                    covered[first.binary][first.index] = true;
                }
            }
        }
        return covered;
    }

    void count_lines(Lines& lines, const Tally::File& tally) const {
        for (const auto& [number, count] : tally.line_counts) {
            lines[number].counted = true;
            lines[number].count = count;
        }
        for (const auto& [number, count] : tally.outside_counts) {
            if (!tally.source.holds(number)) {
                lines[number].counted = true;
                lines[number].count += count;
            }
        }
        const bool by_source = draft_.options.branch_mode == BranchMode::Source;
        // An inlined library function may leave a machine branch on a line of a parsed function.
        for (auto& [number, line] : lines) {
            if (by_source && tally.source.holds(number) && !tally.line_counts.contains(number)) {
                line.branches.clear();
            }
        }
        tally.source.write(lines, by_source);
        Lines unused;
        tally.unused.write(unused, by_source);
        for (auto& [number, line] : unused) {
            if (!tally.source.holds(number) && !lines[number].counted) {
                line.instructions = std::move(lines[number].instructions);
                line.ir = lines[number].ir;
                lines[number] = std::move(line);
            }
        }
        for (auto& [number, line] : lines) {
            line.counted |= !line.branches.empty();
            if (line.count != 0) {
                continue;
            }
            for (const Branch& branch : line.branches) {
                line.count = std::max(line.count, std::reduce(branch.outcomes.begin(), branch.outcomes.end()));
            }
            if (line.count != 0) {
                line.undecided = false;
                line.reason.clear();
            }
        }
    }

    /// Makes the file's list of functions, and lists those that were discarded.
    std::vector<Function> take_functions(std::uint32_t file, Tally::File& tally) {
        merge_undescribed_functions(tally);
        std::vector<Function> functions;
        for (auto& [key, tallied] : tally.functions) {
            Function& function = tallied.function;
            function.symbol = valid_utf8(function.symbol.empty() ? key.second : function.symbol);
            function.name = valid_utf8(demangle(function.symbol));
            function.count = std::max<std::uint64_t>(function.count, tallied.ran ? 1 : 0);
            if (const auto line = lines_[file].find(function.line);
                line != lines_[file].end() && line->second.undecided && !function.undecided) {
                function.undecided = true;
                function.reason = line->second.reason;
            }
            if (function.count != 0) {
                function.undecided = false;
                function.reason.clear();
            }
            const bool is_discarded = tallied.discarded && !tallied.linked;
            if (is_discarded) {
                model_.discarded.push_back({function.name, file, function.line});
            }
            if (is_discarded && draft_.options.count_discarded) {
                count_discarded(lines_[file], tally, function);
            } else if (!tallied.linked) {
                continue;
            }
            for (const Location& body : tallied.bodies) {
                const Binary& binary = model_.binaries[body.module];
                if (const std::uint32_t entry = binary.find(body.address); entry != no_index) {
                    function.routines.push_back(binary.instructions[entry].routine);
                }
            }
            functions.push_back(std::move(function));
        }
        settle_end_lines(functions);
        make_symbols_unique(functions);
        return functions;
    }

    /// A discarded function's lines are the discarded ones up to the start of the next function.
    static void count_discarded(Lines& lines, const Tally::File& tally, Function& function) {
        const auto next = tally.functions.lower_bound({function.line + 1, ""});
        const std::uint32_t limit = next != tally.functions.end() ? next->first.first : no_index;
        for (auto line = tally.discarded_lines.lower_bound(function.line);
             !function.parsed && line != tally.discarded_lines.end() && *line < limit; ++line) {
            lines[*line].counted = true;
            function.end_line = *line;
        }
    }

    /// Returns the lines whose instructions count for nothing either.
    static std::unordered_set<std::uint32_t> apply_markers(const Markers& markers, Lines& lines,
                                                           std::vector<Function>& functions) {
        std::unordered_set<std::uint32_t> excluded(markers.lines.begin(), markers.lines.end());
        for (const std::uint32_t marker : markers.functions) {
            const auto after = std::ranges::upper_bound(functions, marker, {}, &Function::line);
            const std::uint32_t start = after != functions.begin() ? std::prev(after)->line : 0;
            for (const Function& function : std::ranges::equal_range(functions, start, {}, &Function::line)) {
                for (std::uint32_t line = start; line <= function.end_line && marker <= function.end_line; ++line) {
                    excluded.insert(line);
                }
            }
        }
        std::erase_if(functions, [&](const Function& function) { return excluded.contains(function.line); });
        for (auto& [number, line] : lines) {
            if (excluded.contains(number)) {
                stop_counting(line);
            } else if (std::ranges::binary_search(markers.branches, number)) {
                line.branches.clear();
                line.decisions.clear();
            }
        }
        return excluded;
    }

    /// The source has been cut short since it was compiled.
    static void drop_past_end(SourceFile& file, Lines& lines, std::uint32_t last_line) {
        file.stale |= lines.upper_bound(last_line) != lines.end();
        lines.erase(lines.upper_bound(last_line), lines.end());
        std::erase_if(file.functions, [&](const Function& function) { return function.line > last_line; });
        for (Function& function : file.functions) {
            function.end_line = std::min(function.end_line, last_line);
        }
    }

    void finish_file(std::uint32_t index, const Twins& twins, const std::vector<std::vector<bool>>& covered) {
        SourceFile& file = model_.files[index];
        Lines& lines = lines_[index];
        Tally::File& tally = draft_.tally.files[index];
        const std::vector<std::string> text = read_source_lines(file);
        const Markers markers = draft_.options.use_markers ? find_markers(text) : Markers{};
        for (const std::uint32_t line : markers.unbalanced) {
            unbalanced_.push_back(fmt::format("{}:{}", file.path, line));
        }
        file.exclusions = markers.exclusions;
        count_lines(lines, tally);
        model_.has_optimised_code |= tally.has_optimised_code;
        file.optimised_without_source = !file.found && tally.has_optimised_code;
        const std::size_t discarded_before = model_.discarded.size();
        file.functions = take_functions(index, tally);
        if (file.found) {
            drop_past_end(file, lines, text.size());
        }
        const std::unordered_set<std::uint32_t> excluded = apply_markers(markers, lines, file.functions);
        const auto is_excluded = [&](const DiscardedFunction& each) { return excluded.contains(each.line); };
        std::vector<DiscardedFunction>& discarded = model_.discarded;
        discarded.erase(std::remove_if(discarded.begin() + discarded_before, discarded.end(), is_excluded),
                        discarded.end());

        for (auto& [number, line] : lines) {
            line.number = number;
            file.ir += line.ir;
            if (line.counted) {
                file.totals.lines.add(line.count != 0, line.undecided);
                file.totals.branches += line.branch_ratio();
                for (const Decision& decision : line.decisions) {
                    file.totals.mcdc += decision.ratio();
                }
            }
            for (const InstructionRef ref : line.instructions) {
                if (twins.first(ref) == ref && (excluded.empty() || !excluded.contains(number))) {
                    line.instruction_ratio.add(covered[ref.binary][ref.index]);
                }
            }
            file.totals.instructions += line.instruction_ratio;
            file.lines.push_back(std::move(line));
        }
        lines = {};
        file.in_scope = !file.lines.empty();
        if (!file.in_scope) {
            file.functions.clear();
        }
        for (const Function& function : file.functions) {
            file.totals.functions.add(function.count != 0, function.undecided);
        }
        model_.totals += file.totals;
    }

    Draft& draft_;
    Model& model_;
    std::vector<Lines> lines_; ///< For each file.
    std::vector<std::string> unbalanced_;
};

} // namespace

void add_coverage(Draft& draft) {
    CoverageBuilder(draft).build();
}

} // namespace emucov
