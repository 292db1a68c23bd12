#pragma once

#include "report/model/build.hpp"

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

namespace emucov {

using BinaryVisitor = std::function<void(const std::shared_ptr<const ElfFile>&)>;

/// Visits a program, a shared library, an object file, or each object in an archive. Throws an Error if it is none of
/// these.
void for_each_binary_in(const std::filesystem::path& path, const BinaryVisitor& visit);

/// Visits the binaries with debug information that ModelOptions::baselines names, one at a time: first the programs and
/// shared libraries, then the objects, each by path. Throws an Error if a path yields none. Returns a note for the
/// files in a folder that hold code but cannot be read.
std::vector<Note> for_each_baseline_binary(const ModelOptions& options, const BinaryVisitor& visit);

/// A binary as a profile would describe it if nothing in it ran.
Module module_of(const ElfFile& file);

} // namespace emucov
