#include "report/macros/macro_table.hpp"

#include "report/model/source_paths.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

#include <algorithm>
#include <functional>

namespace emucov {
namespace {

namespace fs = std::filesystem;

/// The system's headers are not read, and this is the one macro of theirs whose argument is often a decision.
const Directives& standard_macros() {
    static const Directives directives = read_directives("#define assert(test) ((test) ? (void)0 : abort())\n"
                                                         "#define assert(test)\n");
    return directives;
}

/// DWARF records no `-I`, and lists only the headers that declare something. The others are usually near those.
std::set<fs::path> likely_include_folders(std::span<const fs::path> files) {
    std::set<fs::path> near;
    for (const fs::path& file : files) {
        const fs::path folder = file.parent_path();
        near.insert({folder, folder.parent_path(), folder.parent_path().parent_path()});
    }
    std::set<fs::path> folders;
    for (const fs::path& folder : near) {
        for (const fs::path& each : {folder, folder / "include", folder / "inc", folder / "Inc"}) {
            std::error_code ignored;
            if (!is_system_path(each.string() + '/') && fs::is_directory(each, ignored)) {
                folders.insert(each);
            }
        }
    }
    return folders;
}

bool is_same(const MacroDefinition& one, const MacroDefinition& other) {
    return one.last_line == other.last_line && one.takes_arguments == other.takes_arguments &&
           one.parameters == other.parameters &&
           std::ranges::equal(one.body, other.body, {}, &MacroToken::text, &MacroToken::text);
}

} // namespace

MacroTable::Header* MacroTable::header_at(const fs::path& path) {
    const auto [known, is_new] = by_path_.try_emplace(path.lexically_normal().string());
    std::error_code ignored;
    if (!is_new || !fs::is_regular_file(known->first, ignored)) {
        return known->second;
    }
    Header& header = headers_.emplace_back(Header{.folder = fs::path(known->first).parent_path()});
    try {
        header.text = read_file(known->first);
    } catch (const Error&) {
        return nullptr;
    }
    header.directives = read_directives(header.text);
    for (const MacroDefinition& definition : header.directives.definitions) {
        defined_[definition.name].emplace_back(&header, &definition);
    }
    return known->second = &header;
}

void MacroTable::enter_unit(std::span<const fs::path> files) {
    ++unit_;
    searched_.clear();
    folders_ = likely_include_folders(files);
    for (const fs::path& file : files) {
        add_file(file);
    }
}

void MacroTable::add_file(const fs::path& file) {
    std::vector<Header*> pending;
    const auto add = [&](const fs::path& path) {
        Header* header = header_at(path);
        if (header != nullptr && std::exchange(header->unit, unit_) != unit_) {
            header->order = ++added_;
            pending.push_back(header);
        }
        return header != nullptr;
    };
    add(file);
    last_added_ = header_at(file);
    while (!pending.empty()) {
        names_.clear();
        const Header& header = *pending.back();
        pending.pop_back();
        for (const std::string& name : header.directives.includes) {
            if (add(header.folder / name) || !searched_.insert(name).second) {
                continue;
            }
            for (const fs::path& folder : folders_) {
                add(folder / name);
            }
        }
    }
}

MacroTable::Name* MacroTable::find(std::string_view name) {
    if (const auto known = names_.find(name); known != names_.end()) {
        return &known->second;
    }
    std::vector<const MacroDefinition*> found;
    const auto add = [&](const MacroDefinition& definition) {
        constexpr std::size_t most_definitions = 32;
        if (found.size() < most_definitions &&
            std::ranges::none_of(found, [&](const MacroDefinition* other) { return is_same(*other, definition); })) {
            found.push_back(&definition);
        }
    };
    if (const auto all = defined_.find(name); all != defined_.end()) {
        // The order must not depend on which other units were looked at before.
        std::vector<std::pair<const Header*, const MacroDefinition*>> in_unit;
        std::ranges::copy_if(all->second, std::back_inserter(in_unit),
                             [&](const auto& each) { return each.first->unit == unit_; });
        std::ranges::stable_sort(in_unit, {}, [](const auto& each) { return each.first->order; });
        for (const auto& [header, definition] : in_unit) {
            add(*definition);
        }
    }
    std::ranges::stable_sort(found, {}, &MacroDefinition::options_needed);
    for (const MacroDefinition& definition : standard_macros().definitions) {
        if (definition.name == name) {
            add(definition);
        }
    }
    return found.empty() ? nullptr : &(names_[found.front()->name] = {.definitions = found});
}

std::span<const MacroDefinition* const> MacroTable::definitions(std::string_view name) {
    const Name* found = find(name);
    return found != nullptr ? found->definitions : std::span<const MacroDefinition* const>();
}

bool MacroTable::holds_on(const MacroDefinition& definition, std::uint32_t line) const {
    const std::span<const MacroDefinition> own =
        last_added_ != nullptr ? std::span(last_added_->directives.definitions) : std::span<const MacroDefinition>();
    const auto is_own = [&](const MacroDefinition* each) {
        const std::less<> before;
        return !before(each, own.data()) && before(each, own.data() + own.size());
    };
    if (definition.last_line == 0 || line == 0) {
        return true;
    }
    if (is_own(&definition)) {
        return definition.line < line && line < definition.last_line;
    }
    // Another file may include this one before its `#undef`, but then this one has no definition of its own.
    const auto name = names_.find(definition.name);
    return name == names_.end() || std::ranges::none_of(name->second.definitions, is_own);
}

MacroTable::Content MacroTable::content_of(std::string_view word) {
    if (word == "&&" || word == "||") {
        return {true, true};
    }
    if (word == "?" || word == "if" || word == "for" || word == "while" || word == "switch") {
        return {.has_fork = true};
    }
    if (word == "case" || word == "default") {
        return {.has_fork = true, .has_label = true};
    }
    constexpr unsigned deepest = 200;
    Name* name = depth_ < deepest ? find(word) : nullptr;
    if (name == nullptr) {
        return {};
    }
    if (!name->content) {
        name->content = Content{}; // This ends the search at a macro that uses itself.
        Content content;
        ++depth_;
        for (const MacroDefinition* definition : name->definitions) {
            for (const MacroToken& token : definition->body) {
                // Pasting may make the name of any macro.
                content |= token.text == "##" ? Content{true, true} : content_of(token.text);
            }
        }
        --depth_;
        name->content = content;
    }
    return *name->content;
}

} // namespace emucov
