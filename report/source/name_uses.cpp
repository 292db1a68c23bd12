#include "report/source/name_uses.hpp"

namespace emucov {
namespace {

/// Functions of the standard library that programs often overload, and whose calls may leave no trace either.
constexpr std::string_view standard_names =
    " abs fabs min max fmin fmax clamp sqrt floor ceil round trunc copysign isnan isinf isfinite signbit pow exp log "
    "sin cos swap move forward get size begin end data empty strlen ";

} // namespace

NameUses::Uses NameUses::uses_in(Tokens file, std::string_view name) {
    const auto [known, is_new] = files_.try_emplace(file.data());
    for (std::size_t at = 1; is_new && at + 1 < file.size(); ++at) {
        const Token& before = file[at - 1];
        const Token& next = file[at + 1];
        if (!file[at].is_name() || before.text == "." || before.text == "->") {
            continue;
        }
        Uses& uses = known->second[file[at].text];
        uses.is_value |= next.text != "(";
        if (next.text == "(" && next.partner < file.size() - 1 &&
            is_among(file[next.partner + 1].text, " { const noexcept ")) {
            ++uses.definitions;
        }
    }
    const auto found = known->second.find(name);
    return found != known->second.end() ? found->second : Uses();
}

bool NameUses::is_ambiguous(std::string_view name, Tokens callers_file, Tokens callees_file, Language language) {
    const Uses by_caller = uses_in(callers_file, name);
    const unsigned elsewhere = callers_file.data() != callees_file.data() ? uses_in(callees_file, name).definitions : 0;
    return by_caller.is_value ||
           (language == Language::Cxx && (by_caller.definitions + elsewhere > 1 || is_among(name, standard_names)));
}

} // namespace emucov
