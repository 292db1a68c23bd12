#include "report/model/notes.hpp"

#include "support/text.hpp"

#include <algorithm>

namespace emucov {

std::string name_some(const std::vector<std::string>& names) {
    constexpr std::size_t most_named = 5;
    const std::size_t named = std::min(names.size(), most_named);
    std::string text;
    for (std::size_t index = 0; index < named; ++index) {
        text += index == 0 ? "" : index + 1 == names.size() ? " and " : ", ";
        text += names[index];
    }
    return named == names.size() ? text : text + " and " + with_commas(names.size() - named) + " more";
}

} // namespace emucov
