#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// A value of a TOML document, with its line.
struct TomlValue {
    /// A float such as 168e6 that stands for a whole number is an `Integer`. Other floats, and dates, are `Other`.
    enum class Type : std::uint8_t { Integer, Boolean, String, Array, Table, Other };

    Type type = Type::Other;
    std::size_t line = 1;
    std::string key;         ///< Its key, if it is a member of a table.
    std::int64_t number = 0; ///< An integer, or a Boolean as 0 or 1.
    std::string text;
    std::vector<TomlValue> children; ///< An array's elements, or a table's members in the order of their lines.
};

/// Throws an Error that starts with "NAME:LINE:".
TomlValue parse_toml(std::string_view text, const std::string& name);

} // namespace emucov
