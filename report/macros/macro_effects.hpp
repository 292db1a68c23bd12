#pragma once

#include "report/macros/macro_table.hpp"
#include "report/source/parser.hpp"

#include <map>
#include <set>

namespace emucov {

/// The parser has to guess from a macro's name what it may hide. This corrects the guesses where the definitions are
/// known.
class MacroEffects {
public:
    explicit MacroEffects(IsFunction is_function) : is_function_(std::move(is_function)) {}

    /// It also adds the edges of each `return`, `goto`, `break` and `continue` that the macros hide.
    void apply(FlowGraph& graph, MacroTable& macros, Language language);

private:
    /// What a name brings, itself or through the macros that it uses.
    struct Effects {
        bool is_unknown = false; ///< It may use a macro whose definition was not found.
        bool may_jump = false;
        bool does_work = false;  ///< Every definition assigns something or calls a function.
        bool may_work = false;   ///< Some definition does.
        bool has_test = false;   ///< It has a fork other than that of `do ... while (0)`, and so may skip its work.
        bool has_choice = false; ///< It has several definitions.
        std::set<std::string_view> functions;
        std::int64_t open_braces = 0; ///< How many more it opens than it closes.

        void add(const Effects& other);
    };

    static void refuse_unpaired_braces(const FlowGraph& graph, const std::map<std::uint32_t, Effects>& by_node);
    Effects effects_of(std::string_view word, bool has_arguments, MacroTable& macros, unsigned depth);

    IsFunction is_function_;
    /// By a name's first definition, and the number that it has.
    std::map<std::pair<const MacroDefinition*, std::size_t>, Effects> known_;
};

} // namespace emucov
