#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace emucov {

/// The limit on the size of a profile in bytes, both before and after compression.
inline constexpr std::size_t largest_profile = std::size_t{1} << 30;

/// One zstd frame that states its size and ends in a checksum.
std::string compress(std::string_view text);

/// Throws an Error that says what is wrong with the frame.
std::string decompress(std::string_view frame);

} // namespace emucov
