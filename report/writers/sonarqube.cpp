// SonarQube's generic test coverage format, version 1, which the scanner reads from sonar.coverageReportPaths.

#include "report/formats.hpp"
#include "support/text.hpp"

#include <pugixml.hpp>

#include <sstream>

namespace emucov {

std::string render_sonarqube(const Model& model, const ReportOptions& /*options*/) {
    pugi::xml_document document;
    pugi::xml_node root = document.append_child("coverage");
    root.append_attribute("version") = 1;
    std::error_code error;
    // The scanner resolves a relative path against the project's folder, and may see that folder under another name.
    const bool names_start_here = std::filesystem::current_path(error) == model.root;
    for (const SourceFile& file : model.files_in_scope()) {
        if (file.totals.lines.total == 0) {
            continue;
        }
        const std::filesystem::path path =
            names_start_here ? std::filesystem::path(file.name) : std::filesystem::path(model.root) / file.name;
        pugi::xml_node file_node = root.append_child("file");
        file_node.append_attribute("path") = printable(path.native()).c_str();
        for (const Line& line : file.counted_lines()) {
            pugi::xml_node node = file_node.append_child("lineToCover");
            node.append_attribute("lineNumber") = line.number;
            node.append_attribute("covered") = line.count != 0;
            if (const Ratio branches = line.branch_ratio(); branches.total != 0) {
                node.append_attribute("branchesToCover") = branches.total;
                node.append_attribute("coveredBranches") = branches.covered;
            }
        }
    }
    std::ostringstream text;
    document.save(text, " ");
    return std::move(text).str();
}

} // namespace emucov
