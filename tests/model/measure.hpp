#pragma once

#include "report/model/build.hpp"
#include "tests/support/recording.hpp"

#include <gmock/gmock.h>

#include <string>
#include <vector>

namespace emucov::test {

using Counts = std::vector<std::uint64_t>;

/// The model of one or more runs.
Model model_of(const std::vector<Recording>& runs, const ModelOptions& options = {});

/// Runs the guest, which must exit with status 0, and builds its model.
Model measure(const Guest& guest, const ModelOptions& options = {}, const Arguments& arguments = {});

/// The one file in scope whose path ends so. Throws if there is none, as do the two below.
const emucov::SourceFile& file_named(const Model& model, const std::string& ending);
const Function& function_named(const Model& model, const std::string& name);
const Routine& routine_named(const Model& model, const std::string& name);

/// The line of a file in scope that holds `marker`; an uncounted one if the model lacks it.
Line line_with(const Model& model, const std::string& marker);

/// The count of that line. Fails the test if the line is not counted.
std::uint64_t count_of(const Model& model, const std::string& marker);

/// "FILE:LINE=COUNT" for each counted line, with its branches, then the functions: what two equal reports share.
std::string summarize(const Model& model);

/// The text of the model's notes of one kind, joined.
std::string notes_of(const Model& model, Note::Kind kind);

/// A program built by commands of the test's own, which have run in scratch().
Guest guest_in_scratch(const std::filesystem::path& relative);

} // namespace emucov::test
