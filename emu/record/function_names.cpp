#include "emu/record/function_names.hpp"

#include "loader/demangle.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace emucov {

bool has_name(const Symbol& function, const std::vector<std::string>& globs) {
    // The optimiser's copies of a function, such as `parse.constprop.0`, go by its name too.
    const std::string_view original = function.name.substr(0, function.name.find('.', 1));
    const std::string names[] = {std::string(function.name), std::string(original), demangle(original),
                                 demangle_name_only(original)};
    return std::ranges::any_of(globs, [&](const std::string& glob) {
        return std::ranges::any_of(names, [&](const std::string& name) {
            return name == glob || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
        });
    });
}

std::function<bool(const Block&)> starts_function_named(std::vector<std::string> globs) {
    if (globs.empty()) {
        return {};
    }
    return [globs = std::move(globs)](const Block& block) {
        const Symbol* function = block.function();
        return function != nullptr && function->address == block.begin - block.bias && has_name(*function, globs);
    };
}

} // namespace emucov
