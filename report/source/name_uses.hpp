#pragma once

#include "report/source/tokens.hpp"

#include <string_view>
#include <unordered_map>

namespace emucov {

/// Tells whether a call by a bare name can mean only one function, as far as tokens show that.
class NameUses {
public:
    /// The name may also be that of a variable, a parameter or an import, or in C++ that of an overload.
    bool is_ambiguous(std::string_view name, Tokens callers_file, Tokens callees_file, Language language);

private:
    struct Uses {
        unsigned definitions = 0;
        bool is_value = false; ///< It also stands somewhere without arguments.
    };

    Uses uses_in(Tokens file, std::string_view name);

    std::unordered_map<const Token*, std::unordered_map<std::string_view, Uses>> files_;
};

} // namespace emucov
