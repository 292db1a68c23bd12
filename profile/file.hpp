#pragma once

#include "profile/profile.hpp"

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

inline constexpr std::string_view profile_extension = ".emucov";

/// A profile as its file holds it: JSON in a checksummed zstd frame.
std::string serialize_profile(const Profile& profile);

/// Throws an Error that says what is wrong with the bytes.
Profile parse_profile(std::string_view bytes);

/// Throws an Error that names the file if it is unreadable, damaged or from a newer release.
Profile read_profile(const std::filesystem::path& path);

/// The profiles in a folder and the folders below it, sorted.
std::vector<std::filesystem::path> find_profiles(const std::filesystem::path& directory);

/// `$EMUCOV_OUT`, or else "emucov.out".
std::filesystem::path default_profile_directory();

} // namespace emucov
