// The HTML report, used in headless Chromium.

#include "support/files.hpp"
#include "tests/formats/samples.hpp"

#include <gmock/gmock.h>

namespace emucov::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::HasSubstr;

/// Opens a page and runs a script in it, which stores what it sees in `seen`. See browser/observe.js.
json browse(const fs::path& page, const std::string& scenario) {
    const fs::path folder = (scratch() / page).parent_path();
    write_file(folder / "test.js",
               read_file(source_path("tests/formats/browser/observe.js")) + "observe((seen) => {" + scenario + "});");
    std::string text = read_file(scratch() / page);
    text.insert(text.find("<title>"), R"(<script src="test.js"></script>)");
    write_file(folder / "test.html", text);
    // No host name resolves, so the page must work offline.
    const std::string dom =
        output_of({"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                   "--window-size=1280,800", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
                   "--user-data-dir=" + (scratch() / "browser").string(), "--dump-dom",
                   "file://" + (folder / "test.html").string()});
    std::string result;
    for (std::size_t index = dom.rfind("seen=") + 5; std::isxdigit(dom.at(index)) != 0; index += 2) {
        result += static_cast<char>(std::stoi(dom.substr(index, 2), nullptr, 16));
    }
    json seen = json::parse(result);
    EXPECT_EQ(seen["problems"], json::array());
    return seen;
}

fs::path source_page(const std::string& start) {
    for (const auto& entry : fs::directory_iterator(scratch() / "html/source")) {
        if (entry.path().filename().string().starts_with(start)) {
            return entry.path();
        }
    }
    return {};
}

TEST(Html, TheIndexSortsAndSearches) {
    run(sample(), {"--html", "html", "--no-count-discarded"});
    const json seen = browse("html/index.html", R"(
        const names = () => texts("#functions tbody a");
        seen.functionsCard = texts(".cards strong")[2];
        sortBy("#functions", "Function");
        seen.byName = names();
        sortBy("#functions", "Calls");
        seen.mostCalled = names()[0];
        sortBy("#functions", "Calls");
        seen.leastCalled = names()[0];
        search("#functions", "SIG");
        seen.found = names();
        seen.link = one("#functions tbody a").getAttribute("href");
        seen.discarded = texts("#discarded td.name");
        seen.hiddenWidth = one("#files .panel").scrollWidth - one("#files .panel").clientWidth;
        seen.light = getComputedStyle(document.body).backgroundColor;
        one("#theme").click();
        seen.dark = getComputedStyle(document.body).backgroundColor;
    )");
    EXPECT_EQ(seen["functionsCard"], "75.0%");
    EXPECT_EQ(seen["byName"], json({"copy", "main", "never", "sign"}));
    EXPECT_EQ(seen["mostCalled"], "copy");
    EXPECT_EQ(seen["leastCalled"], "never");
    EXPECT_EQ(seen["found"], json({"sign"}));
    EXPECT_EQ(seen["link"], "source/" + source_page("main_c").filename().string() + "#L5");
    EXPECT_EQ(seen["discarded"], json({"dropped"}));
    EXPECT_EQ(seen["hiddenWidth"], 0);
    EXPECT_NE(seen["light"], seen["dark"]);
}

TEST(Html, ASourceLineOpensForEachArchitectureAndKeysJumpBetweenMisses) {
    const std::string source = write_scratch("main.c", sample_source);
    for (const Toolchain& toolchain : {aarch64(), x86_64()}) {
        output_of({toolchain.prefix + "gcc", "-g", "-static", source, "-o", toolchain.name});
        run({scratch() / toolchain.name});
    }
    output_for({"report", "--html", "html"});
    const json seen = browse(source_page("main_c"), R"(
        seen.source = texts("#source code").join("\n") + "\n";
        seen.comment = texts("#L6 .comment");
        seen.cells = ["#L2", "#L6", "#L7"].map((line) => texts(`${line} td`).slice(1, 4).join(" "));
        seen.heat = one("#L2").cells[4].className;
        seen.stops = ["n", "n", "n", "p"].map((key) => press(key) && one(".current").id);
        one("#L6 code").click();
        seen.copies = texts(".detail h3").map((name) => name.split(" in ")[0]);
        seen.remarks = texts(".detail .partial .remark");
        one("#L6 .opener").click();
        seen.closed = one(".detail") === null;
    )");
    EXPECT_EQ(seen["source"], sample_source);
    EXPECT_EQ(seen["comment"], json({"/* decision */"}));
    EXPECT_EQ(seen["cells"], json({"✓ 2,000 ", "◐ 2 2/4", "✗ 0 "}));
    EXPECT_THAT(seen["heat"].get<std::string>(), testing::MatchesRegex("heat([5-9]|10)"));
    EXPECT_EQ(seen["stops"], json({"L6", "L7", "L11", "L7"}));
    EXPECT_EQ(seen["copies"], json::array({"aarch64: sign", "x86_64: sign"}));
    EXPECT_EQ(seen["remarks"], json::array({"taken 1, not taken 0", "taken 1, not taken 0"}));
    EXPECT_EQ(seen["closed"], true);
}

TEST(Html, TheProfileHasAFlameGraphAndCallers) {
    run(kernel(), {"--html", "html"});
    const json seen = browse("html/profile.html", R"(
        const boxes = () => Array.from(document.querySelectorAll("#flame button"));
        const widths = () => boxes().map((box) => `${box.textContent} ${parseInt(box.style.width)}`);
        seen.flame = widths();
        boxes()[2].click();
        seen.zoomed = widths()[2];
        one("#functions .opener").click();
        seen.opened = texts(".copy td").slice(0, 6);
        one(".detail .link").click();
        seen.headings = texts(".detail th.text");
    )");
    EXPECT_EQ(seen["flame"], json({"all 100", "_start 100", "copy 55"}));
    EXPECT_EQ(seen["zoomed"], "copy 100");
    EXPECT_EQ(seen["opened"], json({"_start", "1,000", "5,000", "memory", "3,000", "60.0%"}));
    EXPECT_EQ(seen["headings"], json({"Caller", "Class", "Mnemonic", "Callee", "Class", "Mnemonic"}));
}

TEST(Html, MarkupInAPathSymbolOrLineStaysText) {
    run(marked_up(), {"--html", "html", "--title", "</title><script>alert(4)</script>"});
    const json source = browse(source_page("_img"), R"(
        seen.heading = one("h1").textContent;
        seen.line = one("#L3 code").textContent;
        one("#L4 code").click();
        seen.remarks = texts(".detail .remark").join("");
        seen.images = document.images.length;
    )");
    EXPECT_EQ(source["heading"], marked_up_file);
    EXPECT_EQ(source["line"], "/* </script><script>alert(3)</script> <!-- data --> {number} \\x1b[2J \uFFFD */");
    EXPECT_EQ(source["remarks"], "calls " + marked_up_symbol);
    EXPECT_EQ(source["images"], 0);
    const json profile = browse("html/profile.html", R"(
        seen.shown = texts("#functions .opener").length;
        search("#functions", "<SCRIPT>alert");
        seen.found = texts("#functions .opener");
        one("#functions .opener").click();
        one(".copy .link").click();
        seen.caller = document.activeElement.textContent;
        seen.images = document.images.length;
    )");
    EXPECT_EQ(profile["shown"], 25);
    EXPECT_EQ(profile["found"], json({marked_up_symbol}));
    EXPECT_EQ(profile["caller"], "main");
    EXPECT_EQ(profile["images"], 0);
    for (const char* page : {"html/index.html", "html/profile.html"}) {
        const std::string text = read_file(scratch() / page);
        EXPECT_THAT(text, HasSubstr("&lt;img src=x"));
        EXPECT_EQ(text.find("<img"), std::string::npos);
        EXPECT_EQ(text.find("<script>alert"), std::string::npos);
    }
}

TEST(Html, TheFlameGraphOfAPartStartsWhereRecordingDid) {
    run(kernel(), {"--toggle-collect", "copy", "--html", "html"});
    EXPECT_THAT(read_file(scratch() / "html/profile.html"), HasSubstr(",0.0,5000.0]]"));
}

TEST(Html, ANewReportRemovesOnlyItsOwnOldPages) {
    write_scratch("html/source/notes.html", "mine");
    run(kernel(), {"--html", "html"});
    EXPECT_NE(source_page("kernel_S"), "");
    run(sample(), {"--html", "html"});
    EXPECT_EQ(source_page("kernel_S"), "");
    EXPECT_EQ(read_file(scratch() / "html/source/notes.html"), "mine");
}

TEST(Html, AMissingSourceIsNamedAndKeepsItsCounts) {
    run(sample(aarch64(), {"-fdebug-prefix-map=/=/elsewhere/"}));
    const Finished finished = emucov({"report", "--html", "html"});
    EXPECT_THAT(finished.err, testing::ContainsRegex("warning: .*main.c.*--path-map"));
    EXPECT_THAT(read_file(scratch() / "html/index.html"), HasSubstr("source not found"));
    EXPECT_THAT(read_file(source_page("main_c")), HasSubstr("<td>✓<td>1,000<td>"));
}

} // namespace
} // namespace emucov::test
