#include "loader/demangle.hpp"

#include <cstdlib>
#include <memory>

// Without this macro, libiberty declares a `basename` that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace emucov {
namespace {

std::string demangle_with(std::string_view symbol, int options) {
    if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) {
        return std::string(symbol);
    }
    // What follows '@' is a symbol version, or "plt".
    const std::string mangled(symbol.substr(0, symbol.find('@')));
    const std::unique_ptr<char, decltype(&std::free)> text(cplus_demangle(mangled.c_str(), options | DMGL_AUTO),
                                                           &std::free);
    return text ? text.get() + std::string(symbol.substr(mangled.size())) : std::string(symbol);
}

} // namespace

std::string demangle(std::string_view symbol) {
    return demangle_with(symbol, DMGL_PARAMS | DMGL_ANSI);
}

std::string demangle_name_only(std::string_view symbol) {
    return demangle_with(symbol, DMGL_ANSI);
}

std::string_view original_symbol(std::string_view symbol) {
    // Rust's legacy mangling spells `::` as `..` inside a name.
    std::size_t dot = symbol.find('.', 1);
    while (dot != std::string_view::npos && symbol.substr(dot).starts_with("..")) {
        dot = symbol.find('.', dot + 2);
    }
    return symbol.substr(0, dot);
}

} // namespace emucov
