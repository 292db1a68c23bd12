#pragma once

#include "report/macros/definitions.hpp"

#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace emucov {

/// The macros that a compilation unit may have defined. The compiler's command line is not known, so a name has all
/// the definitions that any arm of an `#if` gives it, in any header that could be found.
class MacroTable {
public:
    /// What a name may put into the code, itself or through the macros that it uses.
    struct Content {
        bool has_logic = false; ///< `&&` or `||`.
        bool has_fork = false;  ///< Those, or `?:`, a loop, an `if`, a `switch` or a label of one.
        bool has_label = false; ///< `case` or `default`.

        Content& operator|=(const Content& other) {
            has_logic |= other.has_logic;
            has_fork |= other.has_fork;
            has_label |= other.has_label;
            return *this;
        }
    };

    /// Turns to the unit that has these files, and all that they include. Each file is read once for all units.
    void enter_unit(std::span<const std::filesystem::path> files);
    /// Adds a file to the unit, with all that it includes.
    void add_file(const std::filesystem::path& file);

    /// The distinct definitions of a name, the likeliest first. Empty if it is no known macro.
    std::span<const MacroDefinition* const> definitions(std::string_view name);
    /// Whether a definition may hold on a line of the file that was added last.
    [[nodiscard]] bool holds_on(const MacroDefinition& definition, std::uint32_t line) const;
    Content content_of(std::string_view word);

    /// The steps that expansions may still take. Each token that is expanded adds some, so the total time is linear.
    std::size_t steps_left = 20'000'000;

private:
    struct Header {
        std::filesystem::path folder;
        std::string text;
        Directives directives;
        std::size_t unit = 0;  ///< The last one that had it.
        std::size_t order = 0; ///< In which that unit came to its headers.
    };

    struct Name {
        std::vector<const MacroDefinition*> definitions;
        std::optional<Content> content;
    };

    /// Null if there is no such file.
    Header* header_at(const std::filesystem::path& path);
    Name* find(std::string_view name);

    std::deque<Header> headers_;
    std::unordered_map<std::string, Header*> by_path_;
    std::unordered_map<std::string_view, std::vector<std::pair<const Header*, const MacroDefinition*>>> defined_;
    std::unordered_map<std::string_view, Name> names_; ///< Those that the current unit was asked about.
    std::set<std::filesystem::path> folders_;          ///< Where its includes are looked for.
    std::set<std::string_view> searched_;              ///< The includes that were.
    const Header* last_added_ = nullptr;
    std::size_t unit_ = 0;
    std::size_t added_ = 0;
    unsigned depth_ = 0;
};

/// Gives the macros of the unit of one of DebugInfo::functions.
using MacrosOf = std::function<MacroTable&(std::uint32_t function)>;

} // namespace emucov
