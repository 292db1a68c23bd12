#pragma once

#include "support/files.hpp"

#include <cstdint>
#include <cstring>
#include <string_view>

namespace emucov {

// Checked reads of an untrusted little-endian file.

inline bool fits(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
    return offset <= bytes.size() && size <= bytes.size() - offset;
}

/// Empty unless all of it is there.
inline Bytes slice(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
    return fits(bytes, offset, size) ? bytes.subspan(offset, size) : Bytes{};
}

/// Zero unless all of it is there.
template <typename Record>
Record record_at(Bytes bytes, std::uint64_t offset) {
    Record record{};
    if (fits(bytes, offset, sizeof record)) {
        std::memcpy(&record, bytes.data() + offset, sizeof record);
    }
    return record;
}

inline std::string_view as_text(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// An entry of a string table, cut at `limit` bytes. Empty if the offset is outside the table.
inline std::string_view string_at(Bytes table, std::uint64_t offset, std::size_t limit) {
    if (offset >= table.size()) {
        return {};
    }
    const std::string_view rest = as_text(table).substr(offset, limit);
    return rest.substr(0, rest.find('\0'));
}

} // namespace emucov
