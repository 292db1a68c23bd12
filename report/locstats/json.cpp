#include "report/locstats/writers.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace emucov::locstats {
namespace {

using nlohmann::json;

json percent_json(Ratio ratio) {
    return ratio.total != 0 ? json(100 * static_cast<double>(ratio.covered) / static_cast<double>(ratio.total))
                            : json();
}

json ratio_json(Ratio ratio) {
    return {{"covered", ratio.covered}, {"total", ratio.total}, {"percent", percent_json(ratio)}};
}

json histogram_json(const Histogram& histogram) {
    json buckets = json::array();
    for (std::size_t bucket = 0; bucket < bucket_names.size(); ++bucket) {
        buckets.push_back({{"range", bucket_names[bucket]}, {"samples", histogram.samples[bucket]}});
    }
    return {{"buckets", std::move(buckets)},
            {"variables", histogram.variables},
            {"mean_percent", percent_json(histogram.mean)},
            {"scope_bytes", ratio_json(histogram.bytes)}};
}

json ranking_json(const Ranking& ranking, bool weighted) {
    json list = json::array();
    for (const Loss& loss : ranking.worst) {
        json entry{{"name", loss.name},       {"file", loss.file},     {"line", loss.line},
                   {"samples", loss.samples}, {"lost", json::array()}, {"scope_bytes", ratio_json(loss.bytes)}};
        if (!loss.function.empty()) {
            entry["function"] = loss.function;
        }
        if (weighted) {
            entry["executed"] = ratio_json(loss.executed);
        }
        for (const AddressRange& range : loss.ranges) {
            entry["lost"].push_back(
                {{"begin", fmt::format("{:#x}", range.begin)}, {"end", fmt::format("{:#x}", range.end)}});
        }
        list.push_back(std::move(entry));
    }
    return list;
}

json build_json(const Statistics& build) {
    json result = histogram_json(build.llvm);
    result["program"] = build.program;
    result["linked"] = histogram_json(build.linked);
    result["entry_values"] = {{"locations", build.entry_values.locations},
                              {"recoverable", build.entry_values.recoverable},
                              {"always_recoverable", build.entry_values.always_recoverable}};
    if (build.executed) {
        result["executed"] = ratio_json(*build.executed);
    }
    result["worst_functions"] = ranking_json(build.functions, build.executed.has_value());
    result["worst_variables"] = ranking_json(build.variables, build.executed.has_value());
    return result;
}

} // namespace

std::string as_json(Builds builds, const Options& options) {
    json result = build_json(builds.front());
    result["format"] = "emucov-locstats";
    result["version"] = 1;
    result["options"] = {{"only_variables", options.only_variables},
                         {"only_formal_parameters", options.only_parameters},
                         {"ignore_inlined", options.ignore_inlined},
                         {"ignore_entry_values", options.ignore_entry_values}};
    if (builds.size() > 1) {
        result["other"] = build_json(builds.back());
    }
    return result.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

} // namespace emucov::locstats
