#include "report/model/build.hpp"

#include "report/model/baseline.hpp"
#include "report/model/binary_reader.hpp"
#include "report/model/call_graph.hpp"
#include "report/model/coverage.hpp"
#include "report/model/inputs.hpp"
#include "report/model/notes.hpp"
#include "report/model/source_paths.hpp"
#include "report/model/source_text.hpp"
#include "report/model/stacks.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "targets/target.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>
#include <tuple>

namespace emucov {
namespace {

Binary describe_binary(const Module& module, const std::shared_ptr<const ElfFile>& file) {
    const Target& target = target_named(module.architecture);
    const std::string path = file ? file->path().string() : module.path;
    return {.path = path.empty() ? "[generated code]" : valid_utf8(path),
            .hash = module.hash,
            .architecture = module.architecture,
            .target = &target,
            .cpu = &target.find_cpu(module.cpu),
            .elf = file,
            .generated = module.generated};
}

/// Returns, for each module, the index of its binary.
std::vector<std::uint32_t> read_binaries(Draft& draft, const Inputs& inputs) {
    const std::vector<Module>& modules = inputs.profile.modules;
    std::vector<Binary> binaries;
    std::ranges::transform(modules, inputs.files, std::back_inserter(binaries), describe_binary);
    std::vector<std::uint32_t> order(modules.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::uint32_t module) {
        return std::tie(binaries[module].architecture, binaries[module].path, binaries[module].hash);
    });

    std::vector<std::vector<std::uint64_t>> call_targets(modules.size());
    for (const Call& call : inputs.profile.calls) {
        call_targets[call.callee.module].push_back(call.callee.address);
    }
    std::vector<std::uint32_t> indices(modules.size());
    for (const std::uint32_t module : order) {
        std::vector<std::uint64_t>& targets = call_targets[module];
        std::ranges::sort(targets);
        targets.erase(std::ranges::unique(targets).begin(), targets.end());
        indices[module] = draft.model.binaries.size();
        draft.model.binaries.push_back(std::move(binaries[module]));
        // What `emucov static` is pointed at is the subject, wherever it lies.
        draft.test_counts = TestCountIndex(inputs.profile.tests, module);
        read_binary(draft, modules[module], targets,
                    inputs.profile_count != 0 && is_system_library(modules[module].path));
    }
    draft.test_counts = {};
    return indices;
}

/// Adds the functions that the baseline has and the profiled binaries lack.
void read_baseline(Draft& draft) {
    Model& model = draft.model;
    std::set<std::string> hashes;
    for (const Binary& binary : model.binaries) {
        hashes.insert(binary.elf ? binary.hash : "");
    }
    const std::vector<Note> notes =
        for_each_baseline_binary(draft.options, [&](const std::shared_ptr<const ElfFile>& file) {
            if (!hashes.insert(file->hash()).second) {
                return;
            }
            const Module module = module_of(*file);
            model.binaries.push_back(describe_binary(module, file));
            model.binaries.back().baseline = true;
            read_binary(draft, module, {}, false);
            // Most objects of a build folder add nothing, and together they may be larger than the memory.
            if (model.binaries.back().instructions.empty()) {
                model.binaries.back().elf = nullptr;
            }
        });
    model.notes.insert(model.notes.end(), notes.begin(), notes.end());
}

std::string root_of(const Model& model, const std::string& working_directory) {
    std::vector<std::string_view> paths;
    for (const SourceFile& file : model.files_in_scope()) {
        if (is_absolute_path(file.path)) {
            paths.emplace_back(file.path);
        }
    }
    if (std::ranges::all_of(paths, [&](std::string_view path) { return is_under(path, working_directory); })) {
        return working_directory;
    }
    std::string root(paths.front());
    for (const std::string_view path : paths) {
        root = shared_folder(root, path);
    }
    return root.empty() ? "/" : root;
}

/// Names in another encoding than UTF-8 must stay apart, so their bytes are spelled out.
std::string display_name(const std::string& path) {
    if (valid_utf8(path) == path) {
        return path;
    }
    std::string name;
    for (const unsigned char byte : path) {
        name += isascii(byte) != 0 ? std::string(1, byte) : fmt::format("\\x{:02x}", byte);
    }
    return name;
}

void name_files(Model& model, const std::string& working_directory) {
    model.root = root_of(model, working_directory);
    for (SourceFile& file : model.files) {
        const std::size_t prefix =
            is_under(file.path, model.root) ? model.root.size() + (model.root != "/" ? 1 : 0) : 0;
        file.name = display_name(file.path.substr(prefix));
    }
    model.root = valid_utf8(model.root);
}

void sort_files(Model& model) {
    std::vector<std::uint32_t> order(model.files.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::uint32_t file) -> const std::string& { return model.files[file].path; });
    std::vector<std::uint32_t> new_index(order.size());
    std::vector<SourceFile> files;
    for (const std::uint32_t old : order) {
        new_index[old] = files.size();
        files.push_back(std::move(model.files[old]));
    }
    model.files = std::move(files);

    const auto renumber = [&](auto& holders) {
        for (auto& holder : holders) {
            holder.file = holder.file != no_index ? new_index[holder.file] : no_index;
        }
    };
    for (Binary& binary : model.binaries) {
        renumber(binary.instructions);
    }
    renumber(model.routines);
    renumber(model.unparsed);
    std::ranges::stable_sort(model.unparsed, {}, &UnparsedFunction::file);
    renumber(model.discarded);
    std::ranges::stable_sort(model.discarded, {}, &DiscardedFunction::file);
}

/// The user's sources and the toolchain's lie in different trees, so each kind has a note and a mapping of its own.
void note_missing_sources(Draft& draft, bool users) {
    std::vector<std::string> missing;
    std::vector<std::string> recorded;
    for (std::size_t index = 0; index < draft.model.files.size(); ++index) {
        const SourceFile& file = draft.model.files[index];
        const SourceCatalog::Entry& entry = draft.catalog.entries()[index];
        if (file.in_scope && !file.found && entry.users == users) {
            missing.push_back(file.path);
            recorded.push_back(entry.recorded);
        }
    }
    if (missing.empty()) {
        return;
    }
    std::ranges::sort(missing);
    const char* advice = users ? "try" : "narrow --include, or get that library's sources and try";
    draft.model.notes.push_back(
        {Note::Kind::MissingSources,
         fmt::format("cannot find {}{}; {} counted, but without text or markers; {} --path-map {}", name_some(missing),
                     users ? "" : " of the C library or another system library",
                     missing.size() == 1 ? "it is" : "they are", advice, draft.catalog.suggest_mapping(recorded))});
}

void note_sources(Draft& draft) {
    note_missing_sources(draft, true);
    note_missing_sources(draft, false);
    Model& model = draft.model;
    std::vector<std::string> stale;
    for (const SourceFile& file : model.files) {
        if (file.stale) {
            stale.push_back(file.name);
        }
    }
    std::ranges::sort(stale);
    if (!stale.empty()) {
        model.notes.push_back({Note::Kind::StaleSource,
                               fmt::format("{} {} newer than the binary, so lines may not match; rebuild and run again",
                                           name_some(stale), stale.size() == 1 ? "is" : "are")});
    }
}

std::string why_nothing_is_in_scope(const Draft& draft) {
    const Model& model = draft.model;
    if (model.binaries.empty()) {
        return "no profile of the present binaries holds any code";
    }
    if (std::ranges::any_of(model.files, &SourceFile::in_scope)) {
        return "exclusion markers leave out every line";
    }
    if (model.files.empty()) {
        return "no binary has usable debug information";
    }
    std::vector<std::string> examples;
    examples.reserve(model.files.size());
    for (const SourceFile& file : model.files) {
        examples.push_back(file.path);
    }
    std::ranges::stable_partition(
        examples, [](const std::string& path) { return !is_system_path(path) && !is_runtime_source(path); });
    if (!draft.options.include.empty() || !draft.options.exclude.empty()) {
        return fmt::format("--include and --exclude leave none of {}", name_some(examples));
    }
    return fmt::format("only sources of the system or the toolchain have debug information, such as {}; "
                       "compile yours with -g, or take all with --include '*'",
                       examples.front());
}

Model finish(const Inputs& inputs, const ModelOptions& options) {
    Draft draft(options);
    Model& model = draft.model;
    std::ranges::transform(inputs.profile.commands, std::back_inserter(model.commands), valid_utf8);
    std::ranges::transform(inputs.profile.cpus, std::back_inserter(model.cpus), valid_utf8);
    std::ranges::transform(inputs.profile.settings, std::back_inserter(model.settings), valid_utf8);
    model.profile_count = inputs.profile_count;
    model.cache_simulated = inputs.profile.cache_simulated;
    model.branch_mode = options.branch_mode;
    model.counts_discarded = options.count_discarded;
    model.counts_compiler_code = options.count_compiler_code;
    model.has_baseline = !options.baselines.empty();
    model.uses_markers = options.use_markers;
    model.notes = inputs.notes;

    const std::vector<std::uint32_t> binary_of_module = read_binaries(draft, inputs);
    read_baseline(draft);
    link_call_graph(draft, inputs.profile, binary_of_module);
    add_coverage(draft);
    add_tests(model, inputs.profile.tests, std::move(draft.test_lines));
    add_stacks(model, inputs.profile.stacks, binary_of_module);
    name_files(model, draft.catalog.working_directory());

    if (!draft.without_debug_information.empty()) {
        model.notes.push_back({Note::Kind::NoDebugInformation,
                               fmt::format("no debug information in {}, so there are symbols and addresses but no "
                                           "lines; compile with -g and do not strip",
                                           name_some(draft.without_debug_information))});
    }
    note_sources(draft);
    sort_files(model);
    if (model.totals.lines.total == 0) {
        model.notes.push_back({Note::Kind::NothingInScope, "nothing is in scope: " + why_nothing_is_in_scope(draft)});
    }
    for (Note& note : model.notes) {
        note.text = valid_utf8(note.text);
    }
    return std::move(model);
}

} // namespace

Model build_model(const std::vector<std::filesystem::path>& profiles, const ModelOptions& options) {
    return finish(load_inputs(profiles, options), options);
}

Model build_static_model(const std::filesystem::path& program, const ModelOptions& options) {
    Inputs inputs;
    inputs.profile.commands = {std::filesystem::absolute(program).lexically_normal()};
    for_each_binary_in(program, [&](const std::shared_ptr<const ElfFile>& file) {
        if (file->debug_only()) {
            fail(Status::NotLoadable, "{}: holds debug information but no code; give the program that it belongs to",
                 printable(program.string()));
        }
        inputs.files.push_back(file);
        inputs.profile.modules.push_back(module_of(*file));
        for (const std::shared_ptr<const ElfFile>& overlay : file->overlays()) {
            inputs.files.push_back(overlay);
            inputs.profile.modules.push_back(module_of(*overlay));
        }
    });
    if (inputs.files.empty()) {
        fail(Status::NotLoadable, "{}: is an archive that holds no object file", printable(program.string()));
    }
    return finish(inputs, options);
}

} // namespace emucov
