// pprof's protocol buffer, as proto/profile.proto in the pprof project defines it. A sample is a list of locations,
// innermost first, with one value for each sample type. A location is a line of a function. Text is kept in one table
// and referred to by index, and identifiers start at 1.

#include "report/analysis/call_stacks.hpp"
#include "report/analysis/figures.hpp"
#include "report/formats.hpp"
#include "report/model/source_text.hpp"

#include <protozero/pbf_writer.hpp>

#include <array>
#include <map>
#include <unordered_map>

namespace emucov {
namespace {

using protozero::pbf_writer;

// The field numbers of each message.
namespace profile {
enum : std::uint8_t { sample_type = 1, sample, mapping, location, function, string_table, default_sample_type = 14 };
}
namespace value_type {
enum : std::uint8_t { type = 1, unit };
}
namespace sample {
enum : std::uint8_t { location_id = 1, value };
}
namespace mapping {
enum : std::uint8_t { id = 1, filename = 5, has_functions = 7, has_filenames, has_line_numbers };
}
namespace location {
enum : std::uint8_t { id = 1, mapping_id, line = 4 };
}
namespace line {
enum : std::uint8_t { function_id = 1, line };
}
namespace function {
enum : std::uint8_t { id = 1, name, system_name, filename, start_line };
}

constexpr std::array<std::pair<const char*, const char*>, 3> sample_types = {
    {{"instructions", "count"}, {"read", "bytes"}, {"written", "bytes"}}};
using Values = std::array<std::uint64_t, sample_types.size()>;

/// A file and a line in it.
using Place = std::pair<std::uint32_t, std::uint32_t>;

class PprofWriter {
public:
    explicit PprofWriter(const Model& model) : model_(model), stacks_(model), profile_(out_) {}

    std::string render() {
        string_index("");
        for (const auto& [type, unit] : sample_types) {
            add_sample_type(string_index(type), string_index(unit));
        }
        profile_.add_uint64(profile::default_sample_type, string_index(sample_types[0].first));
        // pprof takes the first mapping for the main program, so those with the user's code come first.
        for (const bool has_lines : {true, false}) {
            for (std::uint32_t binary = 0; binary < model_.binaries.size(); ++binary) {
                if (model_.binaries[binary].has_lines == has_lines) {
                    add_mapping(binary);
                }
            }
        }
        for (std::uint32_t routine = 0; routine < model_.routines.size(); ++routine) {
            for (const auto& [place, values] : costs_by_line(model_.routines[routine])) {
                add_samples(routine, place, values);
            }
        }
        return std::move(out_);
    }

private:
    std::uint64_t string_index(const std::string& text) {
        const auto [known, is_new] = strings_.try_emplace(text, strings_.size());
        if (is_new) {
            profile_.add_string(profile::string_table, valid_utf8(text));
        }
        return known->second;
    }

    void add_sample_type(std::uint64_t type, std::uint64_t unit) {
        pbf_writer message(profile_, profile::sample_type);
        message.add_uint64(value_type::type, type);
        message.add_uint64(value_type::unit, unit);
    }

    void add_mapping(std::uint32_t binary) {
        const std::uint64_t path = string_index(model_.binaries[binary].path);
        pbf_writer message(profile_, profile::mapping);
        message.add_uint64(mapping::id, binary + 1);
        message.add_uint64(mapping::filename, path);
        for (const unsigned field : {mapping::has_functions, mapping::has_filenames, mapping::has_line_numbers}) {
            message.add_bool(field, true);
        }
    }

    /// pprof gives a function one file, so a routine with inlined code from other files has an entry for each.
    std::uint64_t function_id(std::uint32_t index, std::uint32_t file) {
        const auto [known, is_new] = functions_.try_emplace({index, file}, functions_.size() + 1);
        if (is_new) {
            const Routine& routine = model_.routines[index];
            const std::uint64_t name = string_index(label_of(model_, routine));
            const std::uint64_t symbol = string_index(routine.symbol);
            const std::uint64_t path = string_index(file != no_index ? model_.files[file].path : "");
            pbf_writer message(profile_, profile::function);
            message.add_uint64(function::id, known->second);
            message.add_uint64(function::name, name);
            message.add_uint64(function::system_name, symbol);
            message.add_uint64(function::filename, path);
            message.add_uint64(function::start_line, file == routine.file ? routine.line : 0);
        }
        return known->second;
    }

    std::uint64_t location_id(std::uint32_t routine, Place place) {
        const auto [known, is_new] = locations_.try_emplace({routine, place}, locations_.size() + 1);
        if (is_new) {
            const std::uint64_t owner = function_id(routine, place.first);
            pbf_writer message(profile_, profile::location);
            message.add_uint64(location::id, known->second);
            message.add_uint64(location::mapping_id, model_.routines[routine].binary + 1);
            pbf_writer row(message, location::line);
            row.add_uint64(line::function_id, owner);
            row.add_uint64(line::line, place.second);
        }
        return known->second;
    }

    [[nodiscard]] std::map<Place, Values> costs_by_line(const Routine& routine) const {
        std::map<Place, Values> costs;
        for (InstructionRef ref{routine.binary, routine.first}; ref.index < routine.last; ++ref.index) {
            const CodeInstruction& instruction = model_.instruction(ref);
            const Cost& cost = model_.execution(ref).cost;
            const Values values = is_static(model_) ? Values{1, instruction.reads.bytes(), instruction.writes.bytes()}
                                                    : Values{cost.instructions, cost.read_bytes, cost.written_bytes};
            if (values != Values{}) {
                Values& sum = costs[instruction.line != 0 ? Place(instruction.file, instruction.line)
                                                          : Place(routine.file, routine.line)];
                std::ranges::transform(sum, values, sum.begin(), std::plus());
            }
        }
        return costs;
    }

    /// Divides the cost of one line among the stacks that end in its routine.
    void add_samples(std::uint32_t routine, Place place, const Values& values) {
        constexpr std::size_t deepest = 256;
        std::array<std::vector<std::uint64_t>, sample_types.size()> shares;
        std::ranges::transform(values, shares.begin(),
                               [&](std::uint64_t value) { return stacks_.divide(routine, value); });
        for (std::size_t stack = 0; stack < shares[0].size(); ++stack) {
            const Values share{shares[0][stack], shares[1][stack], shares[2][stack]};
            if (share == Values{}) {
                continue;
            }
            std::vector<std::uint64_t> locations{location_id(routine, place)};
            for (std::uint32_t frame = stacks_.frames()[stacks_.frames_of(routine)[stack]].caller;
                 frame != no_index && locations.size() < deepest; frame = stacks_.frames()[frame].caller) {
                const std::uint32_t caller = stacks_.frames()[frame].routine;
                locations.push_back(location_id(caller, {model_.routines[caller].file, model_.routines[caller].line}));
            }
            pbf_writer message(profile_, profile::sample);
            message.add_packed_uint64(sample::location_id, locations.begin(), locations.end());
            message.add_packed_uint64(sample::value, share.begin(), share.end());
        }
    }

    const Model& model_;
    CallStacks stacks_;
    std::string out_;
    pbf_writer profile_;
    std::unordered_map<std::string, std::uint64_t> strings_;
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t> functions_; ///< By routine and file.
    std::map<std::pair<std::uint32_t, Place>, std::uint64_t> locations_;
};

} // namespace

std::string render_pprof(const Model& model, const ReportOptions& /*options*/) {
    return PprofWriter(model).render();
}

} // namespace emucov
