// Cobertura's XML (coverage-04.dtd): a package for each folder and a class for each file.

#include "report/analysis/figures.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <map>
#include <sstream>

namespace emucov {
namespace {

void set_text(pugi::xml_node node, const char* attribute, std::string_view text) {
    // XML 1.0 has no way to write most control characters.
    node.append_attribute(attribute) = printable(text).c_str();
}

void set_rate(pugi::xml_node node, const char* attribute, Ratio ratio) {
    constexpr std::uint64_t scale = 10000;
    const std::uint64_t rate = scaled(ratio, scale);
    set_text(node, attribute, fmt::format("{}.{:04}", rate / scale, rate % scale));
}

void set_rates(pugi::xml_node node, Ratio lines, Ratio branches) {
    // A report with nothing in it must not look complete to a gate further on.
    const Ratio none{0, 1};
    set_rate(node, "line-rate", lines.total != 0 ? lines : none);
    set_rate(node, "branch-rate", lines.total != 0 ? branches : none);
}

void add_lines(pugi::xml_node parent, std::span<const Line> lines) {
    pugi::xml_node list = parent.append_child("lines");
    for (const Line& line : lines | std::views::filter(&Line::counted)) {
        const Ratio branches = line.branch_ratio();
        pugi::xml_node node = list.append_child("line");
        node.append_attribute("number") = line.number;
        // Jenkins parses this as a 32-bit integer, and rejects the whole report if it is larger.
        node.append_attribute("hits") = std::min<std::uint64_t>(line.count, INT32_MAX);
        node.append_attribute("branch") = branches.total != 0;
        if (branches.total != 0) {
            set_text(node, "condition-coverage",
                     fmt::format("{}% ({}/{})", scaled(branches, 100), branches.covered, branches.total));
        }
    }
}

/// Readers take these names for Java's, whose parts are divided by dots.
std::string dotted(std::string path) {
    std::ranges::replace(path, '/', '.');
    return path.erase(0, path.find_first_not_of('.'));
}

void add_package(pugi::xml_node parent, const std::string& folder, const std::vector<const SourceFile*>& files) {
    Totals totals;
    for (const SourceFile* file : files) {
        totals += file->totals;
    }
    pugi::xml_node package = parent.append_child("package");
    set_text(package, "name", folder.empty() ? "." : dotted(folder));
    set_rates(package, totals.lines, totals.branches);
    package.append_attribute("complexity") = 0;
    pugi::xml_node classes = package.append_child("classes");
    for (const SourceFile* file : files) {
        pugi::xml_node node = classes.append_child("class");
        set_text(node, "name", file->name);
        set_text(node, "filename", file->name);
        set_rates(node, file->totals.lines, file->totals.branches);
        node.append_attribute("complexity") = 0;
        // One published copy of the DTD requires a method's complexity and another forbids it, so there are no methods.
        node.append_child("methods");
        add_lines(node, file->lines);
    }
}

/// Codecov refuses a report that is more than 12 hours old, so the time is fixed only on request.
long long timestamp() {
    const char* fixed = std::getenv("SOURCE_DATE_EPOCH");
    return fixed != nullptr && *fixed != '\0' ? std::strtoll(fixed, nullptr, 10) : std::time(nullptr);
}

} // namespace

std::string render_cobertura(const Model& model, const ReportOptions& /*options*/) {
    pugi::xml_document document;
    pugi::xml_node root = document.append_child("coverage");
    set_rates(root, model.totals.lines, model.totals.branches);
    root.append_attribute("lines-covered") = model.totals.lines.covered;
    root.append_attribute("lines-valid") = model.totals.lines.total;
    root.append_attribute("branches-covered") = model.totals.branches.covered;
    root.append_attribute("branches-valid") = model.totals.branches.total;
    root.append_attribute("complexity") = 0;
    set_text(root, "version", fmt::format("emucov {}", version()));
    root.append_attribute("timestamp") = timestamp();
    root.append_child("sources").append_child("source").text() = printable(model.root).c_str();

    std::map<std::string, std::vector<const SourceFile*>> folders;
    for (const SourceFile& file : model.files_in_scope()) {
        if (file.totals.lines.total != 0) {
            folders[std::filesystem::path(file.name).parent_path()].push_back(&file);
        }
    }
    const pugi::xml_node packages = root.append_child("packages");
    for (const auto& [folder, files] : folders) {
        add_package(packages, folder, files);
    }
    std::ostringstream text;
    document.save(text, " ");
    return std::move(text).str();
}

} // namespace emucov
