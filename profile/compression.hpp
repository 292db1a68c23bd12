#pragma once

#include <string>
#include <string_view>

namespace emucov {

/// One zstd frame that states its size and ends in a checksum.
std::string compress(std::string_view text);

/// Throws an Error that says what is wrong with the frame.
std::string decompress(std::string_view frame);

} // namespace emucov
