#pragma once

#include "report/formats.hpp"
#include "report/model.hpp"

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

namespace emucov {

/// What goes into one of the templates in assets/.
struct Page {
    nlohmann::json values; ///< For the template, which escapes them.
    std::string data;      ///< JSON for the page's script.
    std::string lines;     ///< Finished markup, for the part of a source page that is too long for a template.
};

Page index_page(const Model& model);
Page profile_page(const Model& model, const ReportOptions& options);

/// The name of a file's page. It depends on the file's name alone, so links outlast changes to other files.
std::string source_page_name(const SourceFile& file);
bool is_source_page_name(std::string_view name);

/// The address of a line, from a page in the folder of the source pages. Empty if the file has no page.
std::string link_to(const Model& model, std::uint32_t file, std::uint32_t line);

/// The totals, as the cards at the top of a page show them.
nlohmann::json coverage_cards(const Model& model, const Totals& totals);

std::string escape_html(std::string_view text);

} // namespace emucov
