// Writes the HTML report's folder: index.html, profile.html, a page for each source, and their style and scripts.

#include "report/analysis/figures.hpp"
#include "report/formats.hpp"
#include "report/html/assets.hpp"
#include "report/html/pages.hpp"
#include "report/html/source_page.hpp"
#include "report/model/source_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <inja/inja.hpp>

#include <set>

namespace emucov {
namespace {

namespace fs = std::filesystem;

constexpr const char* source_folder = "source";

/// Puts text in place of a marker. The user's text cannot be taken for a marker, because its "<" is always escaped.
void splice(std::string& page, std::string_view marker, std::string_view text) {
    if (const std::size_t position = page.rfind(marker); position != std::string::npos) {
        page.replace(position, marker.size(), text);
    }
}

/// JSON that cannot end the script element that holds it.
std::string inert(std::string_view json) {
    std::string text;
    for (const std::string_view piece : split(json, '<')) {
        text += piece.data() == json.data() ? "" : "\\u003c";
        text += piece;
    }
    return text;
}

class PageWriter {
public:
    PageWriter(const Model& model, const ReportOptions& options)
        : shared_{{"title", valid_utf8(printable(options.title.empty() ? default_title(model) : options.title))},
                  {"version", version()},
                  {"static", is_static(model)}} {
        environment_.set_html_autoescape(true);
        environment_.set_search_included_templates_in_files(false);
        for (const char* part : {"head.html", "cards.html", "foot.html"}) {
            environment_.include_template(part, environment_.parse(html_assets().at(part)));
        }
    }

    /// `top` leads from the page to the report's folder.
    void write(const fs::path& path, const std::string& kind, std::string_view top, Page page) {
        if (!templates_.contains(kind)) {
            templates_[kind] = environment_.parse(html_assets().at(kind + ".html"));
        }
        page.values.update(shared_);
        page.values["page"] = kind;
        page.values["top"] = top;
        std::string text = environment_.render(templates_.at(kind), page.values);
        splice(text, "<!-- data -->", inert(page.data));
        splice(text, "<!-- lines -->", page.lines);
        write_file(path, text);
    }

private:
    nlohmann::json shared_;
    inja::Environment environment_;
    std::map<std::string, inja::Template> templates_;
};

/// An earlier report may have left pages for sources that are now gone or out of scope. They would look current.
void remove_other_pages(const fs::path& folder, const std::set<std::string>& current) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        const std::string name = entry.path().filename();
        if (is_source_page_name(name) && !current.contains(name)) {
            fs::remove(entry.path());
        }
    }
}

} // namespace

std::string escape_html(std::string_view text) {
    return inja::htmlescape(std::string(text));
}

void check_html_folder(const fs::path& folder) {
    constexpr std::string_view signature = R"(<meta name="generator" content="emucov )";
    for (const char* name : {"index.html", "profile.html"}) {
        std::error_code ignored;
        const fs::path page = folder / name;
        if (is_regular_file(page, ignored) && read_file(page).find(signature) == std::string::npos) {
            fail("--html would overwrite {}, which emucov did not write; remove it, or name another folder",
                 printable(page.string()));
        }
    }
}

void write_html(const Model& model, const ReportOptions& options, const fs::path& folder) {
    std::error_code error;
    if (create_directories(folder / source_folder, error); error) {
        fail("cannot write {}: {}", printable((folder / source_folder).string()), error.message());
    }
    // The index is removed first and written last, so a report that was cut short has none.
    fs::remove(folder / "index.html");
    for (const auto& [name, text] : html_assets()) {
        if (!name.ends_with(".html")) {
            write_file(folder / name, text);
        }
    }
    PageWriter writer(model, options);
    SourcePages sources(model);
    std::set<std::string> names;
    const std::size_t count = std::ranges::distance(model.files_in_scope());
    for (const SourceFile& file : model.files_in_scope()) {
        options.progress("writing HTML", names.size(), count);
        const std::string& name = *names.insert(source_page_name(file)).first;
        writer.write(folder / source_folder / name, "source", "../", sources.page(file));
    }
    remove_other_pages(folder / source_folder, names);
    writer.write(folder / "profile.html", "profile", "", profile_page(model, options));
    writer.write(folder / "index.html", "index", "", index_page(model));
}

} // namespace emucov
