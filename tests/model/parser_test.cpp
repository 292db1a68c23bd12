// The source parser by itself. Expected graphs are worked out from the languages' grammars.

#include "report/source/outline.hpp"
#include "report/source/parser.hpp"
#include "support/error.hpp"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace emucov::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

bool is_function(std::string_view name) {
    return !is_in_capitals(name);
}

/// The text of the next node that has any, or "exit".
std::string next_text(const FlowGraph& graph, std::uint32_t node) {
    while (!graph.nodes[node].has_text() && !graph.nodes[node].successors.empty()) {
        node = graph.nodes[node].successors.front();
    }
    return graph.nodes[node].has_text() ? spell(graph.tokens, graph.nodes[node].first, graph.nodes[node].last) : "exit";
}

/// "NODE -> NEXT | NEXT" for each node with text of the function `f`, which starts on line 1.
std::vector<std::string> edges_of(std::string_view source, Language language = Language::Cxx,
                                  const std::vector<std::uint32_t>& lines_with_code = {}) {
    const std::vector<Token> tokens = tokenize(source, language, lines_with_code);
    const FlowGraph graph = parse_body(tokens, language, find_bodies(tokens, language, 1, "f").at(0), is_function);
    std::vector<std::string> edges;
    for (std::uint32_t node = 0; node < graph.nodes.size(); ++node) {
        std::vector<std::string> next;
        for (const std::uint32_t successor : graph.nodes[node].successors) {
            next.push_back(next_text(graph, successor));
        }
        if (graph.nodes[node].has_text()) {
            edges.push_back(fmt::format("{} -> {}", next_text(graph, node), fmt::join(next, " | ")));
        }
    }
    return edges;
}

TEST(Parser, FollowsShortCircuitsThroughNegationsAndHints) {
    EXPECT_THAT(edges_of("void f() { if (a && !(b || unlikely(c && d))) yes(); else no(); }"),
                ElementsAre("a -> b | no()", "b -> no() | c", "c -> d | yes()", "d -> no() | yes()", "yes() -> exit",
                            "no() -> exit"));
}

TEST(Parser, PutsNestedDecisionsBeforeTheirStatement) {
    EXPECT_THAT(edges_of("int f() { return g(a ? 1 : b ? 2 : 3, MAX(x ? y : z)); }"),
                ElementsAre("return g(a ? 1 : b ? 2 : 3, MAX(x ? y : z)) -> exit", "a -> 1 | b",
                            "1 -> return g(a ? 1 : b ? 2 : 3, MAX(x ? y : z))", "b -> 2 | 3",
                            "2 -> return g(a ? 1 : b ? 2 : 3, MAX(x ? y : z))",
                            "3 -> return g(a ? 1 : b ? 2 : 3, MAX(x ? y : z))"));
}

TEST(Parser, FollowsLoopsSwitchesAndJumps) {
    EXPECT_THAT(edges_of(R"(void f() {
        for (i = 0; i < n; ++i) switch (k) { case 1: case 2: one(); case 3: continue; case 4: goto out; }
        do { if (c) break; } while (1);
        out: last();
    })"),
                ElementsAre("i = 0 -> i < n", "i < n -> switch (k) | c",
                            "switch (k) -> one() | continue | goto out | ++i", "one() -> continue", "continue -> ++i",
                            "goto out -> last()", "++i -> i < n", "c -> break | c", "break -> last()",
                            "last() -> exit"));
}

TEST(Parser, TakesARunOfUnknownMacrosAtTheStartOfASwitchForCases) {
    EXPECT_THAT(edges_of("void f() { switch (k) { NAME(a); NAME(b); } last(); }"),
                testing::Contains("switch (k) -> NAME(a) | NAME(b) | last()"));
}

TEST(Parser, RefusesASwitchWhoseCasesAreIncluded) {
    EXPECT_THROW(edges_of("void f() { switch (k) {\n#include \"cases.def\"\n} last(); }"), Error);
    EXPECT_THROW(edges_of("void f() { switch (k) { case 1: break;\n#include \"cases.def\"\ndefault: last(); } }"),
                 Error);
    EXPECT_NO_THROW(edges_of("void f() { switch (k) { case 1:\n#include \"body.inc\"\nbreak; } }"));
}

TEST(Parser, TakesMacrosThatBendTheGrammar) {
    EXPECT_THAT(edges_of("void f() {\n FOR_EACH(x, list) { use(x); }\n UNLOCK if (a) b();\n}", Language::C),
                ElementsAre("FOR_EACH(x, list) -> use(x) | UNLOCK", "use(x) -> FOR_EACH(x, list)", "UNLOCK -> a",
                            "a -> b() | exit", "b() -> exit"));
}

TEST(Parser, LeavesOutLambdasReferencesCommentsAndStrings) {
    EXPECT_THAT(edges_of("\xEF\xBB\xBFvoid f() : m{1} { /* if ( */ auto&& g = [](T&& t) { if (t) x(); };\r\n"
                         "h(R\"x(})\")x\", '{'); // }\r}"),
                ElementsAre(HasSubstr("m{1} -> auto&& g"), HasSubstr("-> h(R"), HasSubstr("'{') -> exit")));
}

TEST(Parser, KeepsTheArmsOfAnIfDirectiveThatHaveCode) {
    const std::string source =
        "void f() {\n#ifdef A\nif (a) {\n#else\nif (b) {\n#endif\nx(); }\n#if 0\ndon't();\n#endif\n}";
    EXPECT_THAT(edges_of(source, Language::C, {5}), ElementsAre("b -> x() | exit", "x() -> exit"));
    EXPECT_THAT(edges_of(source, Language::C, {}), ElementsAre("a -> x() | exit", "x() -> exit"));
}

TEST(Parser, KeepsAnArmWithoutCodeIfItsConditionIsKnownFromAnother) {
    const std::string start = "void f() {\n#ifdef A\nx();\n#endif\n";
    EXPECT_THAT(edges_of(start + "#if defined(A)\ny();\n#else\nz();\n#endif\n}", Language::C, {3}),
                ElementsAre("x() -> y()", "y() -> exit"));
    EXPECT_THAT(edges_of(start + "#ifndef A\ny();\n#else\nz();\n#endif\n}", Language::C, {3}),
                ElementsAre("x() -> z()", "z() -> exit"));
    EXPECT_THAT(edges_of(start + "#ifndef A\ny();\n#elif B\nz();\n#endif\n}", Language::C, {3}),
                ElementsAre("x() -> exit"));
}

TEST(Parser, KeepsABracketUnderAnIfDirectiveOnlyWithItsPartner) {
    for (const std::string closing : {"#ifndef A", "#if !defined(A)", "#if ! defined A // comment"}) {
        const std::string source =
            "void f() {\n#ifdef A\nx();\n#else\nif (b) {\n#endif\ny();\n" + closing + "\n}\n#endif\nz(); }";
        EXPECT_THAT(edges_of(source, Language::C, {3, 7, 11}), ElementsAre("x() -> y()", "y() -> z()", "z() -> exit"));
        EXPECT_THAT(edges_of(source, Language::C, {5, 7, 11}),
                    ElementsAre("b -> y() | z()", "y() -> z()", "z() -> exit"));
    }
    EXPECT_THAT(edges_of("void f() {\nx();\n#if 0\n}\n#endif\ny(); }", Language::C, {2, 6}),
                ElementsAre("x() -> y()", "y() -> exit"));
}

TEST(Parser, ReadsRustAndGo) {
    EXPECT_THAT(
        edges_of("fn f<'a>() { 'x: loop { match v { A { n } => break 'x, _ => { g(|| a && b); } } } 7 }",
                 Language::Rust),
        ElementsAre("match v -> break 'x | g(|| a && b)", "break 'x -> 7", "g(|| a && b) -> match v", "7 -> exit"));
    EXPECT_THAT(edges_of("func f() {\nif e := g(); e != nil {\nreturn\n}\nfor range xs {\nn++\n}\n}", Language::Go),
                ElementsAre("e := g() -> e != nil", "e != nil -> return | for range xs", "return -> exit",
                            "for range xs -> n++ | exit", "n++ -> for range xs"));
}

std::vector<std::string> outline_of(std::string_view source, Language language) {
    const std::vector<Token> tokens = tokenize(source, language, {});
    std::vector<std::string> names;
    for (const OutlinedFunction& function : outline(tokens, language)) {
        names.push_back(function.qualified_name + (function.is_inline ? " inline" : "") +
                        (function.is_static ? " static" : "") + (function.implements_trait ? " trait" : "") +
                        (function.first_configured_line != 0 ? " cfg" : ""));
    }
    return names;
}

TEST(Outline, TellsFunctionsFromWhatElseHasBraces) {
    EXPECT_THAT(
        outline_of(R"(
        int declared(void) NORETURN; struct point { int x; }; struct aligned(4) packet { int y; };
        int table[] = {1, 2}; auto lambda = [](int x) { return x; };
        extern "C" { static __attribute__((unused)) struct point origin(void) { return {}; } }
        namespace a::b { namespace { FORCE_INLINE int f(int x) noexcept(true) { return x; } }
                         Thing::~Thing() {} class Other { void member() {} }; }
        template <typename T> T twice(T x) { return x + x; }
        TEST(Suite, Name) { check(); }
        API static int last(void) { if (x) { y(); } })",
                   Language::Cxx),
        ElementsAre("origin static", "a::b::(anonymous namespace)::f inline static", "a::b::Thing::~Thing", "last"));
    EXPECT_THAT(outline_of(R"(
        typedef struct aligned(4) { int a; } header; int CRC16(char* p) { return 0; }
        void (*handler(int number))(int) { return 0; }
        int declared(void); local int old(a, b) int a; int (*b)(); { return a; })",
                           Language::C),
                ElementsAre("CRC16", "handler", "old"));
    EXPECT_THAT(outline_of(R"(
        use a::{b, c}; struct S { f: fn(u8) } static F: S = S { f: g }; macro_rules! m { () => { fn no() {} } }
        impl<'a, T: Into<Vec<u8>>> fmt::Display for &'a Wrap<T> where T: Copy { fn fmt(&self) {} }
        mod inner { pub(crate) const fn f() -> impl Copy { 1 } #[test] fn t() {} }
        trait T { fn required(); fn provided() {} })",
                           Language::Rust),
                ElementsAre("Wrap::fmt trait", "inner::f", "inner::t cfg", "T::provided trait"));
    EXPECT_THAT(outline_of("package p\nvar f = func() {}\nfunc assembly()\ntype T struct{}\n"
                           "func (t T) a() interface{} { return 1 }\nfunc (s *Set[K]) b() {}\nfunc c[T any]() {}\n",
                           Language::Go),
                ElementsAre("T.a", "(*Set).b", "c"));
}

TEST(Parser, GivesEachQuestionMarkOfRustItsOperand) {
    EXPECT_THAT(edges_of("fn f() { g(-a.parse::<Vec<u8>>()?.b[0]?, c + d?); }", Language::Rust),
                ElementsAre(HasSubstr("g(-a.parse"), "a.parse::<Vec<u8>>()?.b[0]? -> d? | exit",
                            "a.parse::<Vec<u8>>()? -> a.parse::<Vec<u8>>()?.b[0]? | exit", HasSubstr("d? -> g(")));
}

TEST(Parser, SaysWhyItGivesUp) {
    EXPECT_THAT([] { edges_of("void f() {\n x();\n else y(); }"); },
                testing::ThrowsMessage<Error>(HasSubstr("an `else` without an `if` on line 3")));
    EXPECT_THAT([] { edges_of("void f() " + std::string(100'000, '{') + std::string(100'000, '}')); },
                testing::ThrowsMessage<Error>(HasSubstr("too deep")));
}

TEST(Parser, TakesLongChainsWithoutRecursion) {
    std::string source = "void f() { if (a) x();";
    for (int link = 0; link < 5000; ++link) {
        source += " else if (a) x();";
    }
    EXPECT_EQ(edges_of(source + '}').size(), 10'002);
}

/// Random words with brackets that mostly match, so that many bodies get past the first check.
std::string random_source(std::mt19937& random) {
    static const std::vector<std::string> words = {
        "if (a)", "else", "for (;a;)", "while (a)", "do", "switch (a)", "case 1:", "default:", "break",     "continue",
        "goto l", "l:",   "return",    "try",       "if", "catch (e)",  "match",   "=>",       "loop",      "for",
        "a",      "M",    "M(a)",      "g(a)",      "&&", "||",         "|",       "?",        ":",         "=",
        ";",      ";",    ";",         ",",         "!",  "\n",         "'",       "\"",       "func",      "move",
        "async",  "\\",   "\n#if\n",   "\n#else\n", "/*", "*/",         "#",       "throw",    "\n#endif\n"};
    std::string source = "f() {";
    std::string closing = "}";
    for (std::size_t length = random() % 40; length != 0; --length) {
        if (const std::size_t choice = random() % 12; choice < 2) {
            const std::size_t kind = random() % 4;
            source += "{{(["[kind];
            closing += "}})]"[kind];
        } else if (choice < 4 && closing.size() > 1) {
            source += closing.back();
            closing.pop_back();
        } else {
            source += words[random() % words.size()] + ' ';
        }
    }
    return source.append(closing.rbegin(), closing.rend());
}

TEST(Parser, GivesAWellFormedGraphOrAnErrorForAnyText) {
    std::mt19937 random(12);
    int parsed = 0;
    for (int round = 0; round < 20'000; ++round) {
        const std::string source = random_source(random);
        const Language language = std::array{Language::C, Language::Cxx, Language::Rust, Language::Go}[round % 4];
        const std::vector<Token> tokens = tokenize(source, language, {});
        for (const OutlinedFunction& function : outline(tokens, language)) {
            ASSERT_LE(function.line, function.last_line) << source;
        }
        for (const BodyRange& body : find_bodies(tokens, language, 1, "f")) {
            try {
                const FlowGraph graph = parse_body(tokens, language, body, is_function);
                ++parsed;
                for (const FlowNode& node : graph.nodes) {
                    ASSERT_TRUE(node.is_fork() || node.successors.size() <= 1) << source;
                    ASSERT_TRUE(node.kind != FlowNode::Kind::Condition || node.successors.size() == 2) << source;
                    ASSERT_TRUE(node.kind != FlowNode::Kind::Outcome || node.predecessors.size() == 1) << source;
                    ASSERT_TRUE(body.first <= node.first && node.first <= node.last && node.last <= body.last)
                        << source;
                }
            } catch (const Error& error) {
                ASSERT_THAT(error.what(), HasSubstr(" on line ")) << source;
            }
        }
    }
    EXPECT_GT(parsed, 4000);
}

} // namespace
} // namespace emucov::test
