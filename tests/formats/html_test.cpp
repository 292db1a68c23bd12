// The HTML report, used in headless Chromium.

#include "report/formats.hpp"
#include "support/files.hpp"
#include "tests/formats/samples.hpp"
#include "tests/formats/verdict_sample.hpp"

#include <gmock/gmock.h>

namespace emucov::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::HasSubstr;

/// Opens a page and runs a script in it, which stores what it sees in `seen`. See browser/observe.js.
json browse(const fs::path& page, const std::string& scenario) {
    const fs::path folder = (scratch() / page).parent_path();
    write_file(folder / "test.js", read_file(source_path("tests/formats/browser/observe.js")) +
                                       "observe(async (seen) => {" + scenario + "});");
    std::string text = read_file(scratch() / page);
    text.insert(text.find("<title>"), R"(<script src="test.js"></script>)");
    write_file(folder / "test.html", text);
    // No host name resolves, so the page must work offline.
    const std::string dom =
        output_of({"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                   "--window-size=1280,800", "--allow-file-access-from-files", "--virtual-time-budget=10000",
                   "--hide-scrollbars", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
                   "--user-data-dir=" + (scratch() / "browser").string(), "--dump-dom",
                   "file://" + (folder / "test.html").string()});
    std::string result;
    for (std::size_t index = dom.rfind("seen=") + 5; std::isxdigit(dom.at(index)) != 0; index += 2) {
        result += static_cast<char>(std::stoi(dom.substr(index, 2), nullptr, 16));
    }
    json seen = json::parse(result);
    if (!seen["problems"].empty()) {
        throw std::runtime_error(seen.dump());
    }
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
        sortBy("#functions", "Entered");
        seen.mostCalled = names()[0];
        sortBy("#functions", "Entered");
        seen.leastCalled = names()[0];
        seen.discarded = texts("#discarded td.name");
        search("SIG");
        seen.found = names();
        seen.link = one("#functions tbody a").getAttribute("href");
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
    output_for({"report", "--html", "html", "--branches", "machine"});
    const json seen = browse(source_page("main_c"), R"(
        seen.source = texts("#source code").join("\n") + "\n";
        seen.comment = texts("#L6 .comment");
        seen.cells = ["#L2", "#L6", "#L7"].map((line) => texts(`${line} td`).slice(1, 4).join(" "));
        seen.heat = one("#L2").cells[4].className;
        seen.stops = ["n", "n", "n", "p"].map((key) => press(key) && one(".current").id);
        one("#L6 code").click();
        seen.copies = texts(".detail summary h3").map((name) => name.split(" in ")[0]);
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
    EXPECT_EQ(seen["flame"], json({"all 100", "guest: _start 100", "copy 55"}));
    EXPECT_EQ(seen["zoomed"], "copy 100");
    EXPECT_EQ(seen["opened"], json({"_start", "1,000", "5,000", "memory", "3,000", "60.0%"}));
    EXPECT_EQ(seen["headings"], json({"Caller", "Class", "Mnemonic", "Callee", "Class", "Mnemonic"}));
}

TEST(Html, ShowsVerdictsReasonsOutcomesDecisionsTestsAndStacks) {
    Model model = verdict_sample();
    model.tests = {{.name = "Check.<Negative>", .runs = 1, .cost = {.instructions = 1200}, .lines = 3, .own_lines = 1},
                   {.name = "Check.Positive", .runs = 2, .cost = {.instructions = 40}, .lines = 4, .own_lines = 2}};
    model.files[0].lines[1].tests = {{0, 2}, {1, 3}};
    model.stacks = {{.name = "worker", .bytes = 2048, .chain = {{.name = "check"}}}};
    write_html(model, {}, scratch() / "html");
    const json seen = browse(source_page("check_c"), R"js(
        seen.marks = ["#L3", "#L5", "#L6"].map((line) => texts(`${line} td`).slice(1, 3).join(" "));
        seen.tints = new Set(["#L3", "#L5", "#L6"].map((line) => getComputedStyle(one(line)).backgroundColor)).size;
        seen.why = texts(":is(#L3, #L5) .why");
        one("#L2 code").click();
        seen.branches = all(".branch").map((node) => node.innerText.replace(/\s+/g, " "));
        seen.decision = one(".decision").innerText.replace(/\s+/g, " ");
        seen.testsOfLine = texts(".tests :is(.count, .words)");
        await visit("../index.html", 1280);
        seen.tables = texts(":is(#tests, #stacks) td").join("|");
        seen.notice = texts(".notice.undecided")[0].slice(0, 7);
        seen.mcdc = texts(".cards dd")[4];
        seen.functions = texts("#functions mark");
        seen.lists = texts(":is(#unparsed, #exclusions) td");
        seen.cutOff = cutOff(".panel");
    )js");
    EXPECT_EQ(seen["marks"], json({"✓ 2", "? ?", "✗ 0"}));
    EXPECT_EQ(seen["tints"], 3);
    EXPECT_EQ(seen["why"], json::array({"ran: the test on line 2 went this way 2 times",
                                        "undecided: it shares its code with line 3"}));
    EXPECT_EQ(seen["branches"], json::array({"a > 0 ✓ 2 true ✓ 3 false", "b > 0 ✓ 2 true ? ? false"}));
    EXPECT_EQ(seen["decision"],
              "MC/DC: a > 0 && b > 0 ✓ a > 0 independent ? b > 0 undecided; T F => false would show it "
              "Test vectors seen: T T => true (2) F - => false (3)");
    EXPECT_EQ(seen["testsOfLine"], json({"3", "Check.Positive", "2", "Check.<Negative>"}));
    EXPECT_EQ(seen["tables"], "Check.<Negative>|3|1|1|1,200|Check.Positive|4|2|2|40|worker|check|2,048");
    EXPECT_EQ(seen["notice"], "2 lines");
    EXPECT_EQ(seen["mcdc"], "50.0% 1 of 2, 1 undecided");
    EXPECT_EQ(seen["functions"], json({"undecided"}));
    EXPECT_EQ(seen["lists"],
              json({"twin", "check.c:9", "a stray brace on line 9", "check.c:7", "lines", "<b>cannot</b> happen"}));
    EXPECT_EQ(seen["cutOff"], json::array());
}

/// Writes the report of a program of 360 lines, and returns the address of its source page. `step`, on lines 2 to 5, is
/// inlined into 22 functions, each of which runs once. Lines 28, 31 and 337 are in functions that never run, and of
/// those `large` is the larger. `tiny` takes less than a ten-thousandth of the run.
std::string report_on_long_program() {
    std::string source = "volatile int sink;\nstatic inline __attribute__((always_inline)) void step(int x) {\n"
                         "    if (sink != x)\n        sink = sink * 3 + x;\n}\n";
    std::string calls;
    for (int index = 0; index < 22; ++index) {
        source += "void user" + std::to_string(index) + "(void) { step(-1); }\n";
        calls += "user" + std::to_string(index) + "(); ";
    }
    source += "void small(void) { sink = 1; }\nvoid tiny(void) {}\nvoid brief(void) { for (int i = 0; i < 100; ++i) "
              "sink = i; tiny(); }\n"
              "void large(void) {\n    sink = 1;\n    sink = 2;\n    sink = 3;\n}\nvoid between(void) {}\n" +
              std::string(300, '\n') + "void late(void) {}\nint main(void) {\n    " + calls +
              "\n    between();\n    brief();\n"
              "    for (int i = 0; i < 20000; ++i)\n        sink = i;\n    return 0;\n}\n" +
              std::string(15, '\n');
    run(build_c(aarch64(), source, {"-O0", "-static"}),
        {"--html", "html", "--title", "The tests of a project with a long name"});
    return "source/" + source_page("main_c").filename().string();
}

TEST(Html, FitsAPhone) {
    const std::string page = report_on_long_program();
    const json seen = browse("html/index.html", "const page = '" + page + R"js(';
        seen.cutOff = [];
        for (const address of ["index.html", "profile.html", page]) {
            await visit(address, 390);
            one("#L3 code, #functions .opener")?.click();
            seen.cutOff.push(...cutOff("body, header, nav, #theme, .panel, .cards > div, .opened"));
        }
        const code = one("#L1 code");
        seen.characters = code.parentNode.clientWidth / (code.getBoundingClientRect().width / code.textContent.length);
        seen.remarkHeight = Math.max(...all("details[open] .remark").map((node) => node.offsetHeight));
    )js");
    EXPECT_EQ(seen["cutOff"], json::array());
    EXPECT_GE(seen["characters"], 36);
    EXPECT_THAT(seen["remarkHeight"].get<int>(), testing::AllOf(testing::Gt(0), testing::Lt(25)));
}

TEST(Html, TheIndexFindsTheLargestMissAndKeepsItsSearch) {
    report_on_long_program();
    const json seen = browse("html/index.html", R"js(
        await visit("index.html", 1280);
        seen.cutOff = cutOff(".panel");
        seen.irExplained = [one("footer").textContent.includes("Ir is the number of instructions"),
                            all("th").filter((node) => /\bIr\b/.test(node.textContent)).every((node) => node.title)];
        sortBy("#functions", "Missed lines");
        seen.mostMissed = texts("#functions tbody a")[0];
        search("never called");
        sortBy("#functions", "Size (DIr)");
        seen.neverCalled = texts("#functions tbody a");
        search("");
        press("/");
        seen.slashFocuses = view.document.activeElement === one("input");
        search("step");
        seen.entered = one("#functions td[data-label=Entered]").textContent;
        await navigate(() => one("#functions tbody a").click());
        seen.enteredOnPage = one(".current .entered").textContent;
        await navigate(() => view.history.back());
        seen.afterBack = [one("input").value, ...texts("#functions tbody a")];
        await visit("profile.html", 1280);
        seen.profileSays = one("#functions .hint").textContent.includes("Calls leaves out inlined copies");
    )js");
    EXPECT_EQ(seen["cutOff"], json::array());
    EXPECT_EQ(seen["irExplained"], json({true, true}));
    EXPECT_EQ(seen["mostMissed"], "large");
    EXPECT_EQ(seen["neverCalled"], json({"large", "small", "late"}));
    EXPECT_EQ(seen["slashFocuses"], true);
    EXPECT_EQ(seen["entered"], "22");
    EXPECT_EQ(seen["enteredOnPage"], "entered 22 times");
    EXPECT_EQ(seen["afterBack"], json::array({"step", "step"}));
    EXPECT_EQ(seen["profileSays"], true);
}

TEST(Html, KeysWorkFromWhatIsInViewAndALineOpensCompactly) {
    const std::string page = report_on_long_program();
    const json seen = browse("html/index.html", "await visit('" + page + R"js(', 1280);
        one("#L200").scrollIntoView();
        seen.toolbarInView = ["h1", ".legend", "#next"].every((part) => rectangle(part).top >= 0 && rectangle(part).bottom < 100);
        press("n");
        seen.next = [one(".current").id, view.location.hash];
        press("Enter");
        seen.opened = one(".current").nextElementSibling.className;
        press("Enter");
        seen.closed = one(".detail") === null;
        view.scrollTo(0, 0);
        press("n");
        seen.fromTop = one(".current").id;
        one("#L3 code").click();
        seen.copies = all(".detail details").length;
        seen.height = rectangle(".detail").height;
        const target = one(".detail .operands a");
        seen.target = [target.textContent, target.getAttribute("href")];
    )js");
    EXPECT_EQ(seen["toolbarInView"], true);
    EXPECT_EQ(seen["next"], json::array({"L337", "#L337"}));
    EXPECT_EQ(seen["opened"], "detail");
    EXPECT_EQ(seen["closed"], true);
    EXPECT_EQ(seen["fromTop"], "L28");
    EXPECT_EQ(seen["copies"], 22);
    EXPECT_LT(seen["height"], 600);
    EXPECT_EQ(seen["target"], json::array({"line 5", "#L5"}));
}

TEST(Html, TheFlameGraphZoomsIntoSmallBoxesAndLeadsToTheSource) {
    const std::string page = report_on_long_program();
    const json seen = browse("html/profile.html", R"js(
        const box = (name) => all("#flame button").find((node) => node.textContent === name);
        seen.root = texts("#flame button")[1];
        seen.tinyAtFirst = box("tiny") !== undefined;
        box("brief").click();
        seen.tinyWhenZoomed = box("tiny") !== undefined;
        seen.source = one("#focus a").getAttribute("href");
        one("#focus button").click();
        seen.row = document.activeElement.textContent;
        press("Escape");
        seen.afterEscape = [one("#focus b").textContent, box("tiny") !== undefined];
    )js");
    EXPECT_EQ(seen["root"], "guest: _start");
    EXPECT_EQ(seen["tinyAtFirst"], false);
    EXPECT_EQ(seen["tinyWhenZoomed"], true);
    EXPECT_EQ(seen["source"], page + "#L30");
    EXPECT_EQ(seen["row"], "brief");
    EXPECT_EQ(seen["afterEscape"], json::array({"all", false}));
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
        search("<SCRIPT>alert");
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
    EXPECT_THAT(read_file(scratch() / "html/profile.html"), HasSubstr(R"(,5000]],"routines")"));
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
