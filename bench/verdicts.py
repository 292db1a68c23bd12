"""Verdicts on lines and branches: emucov on an ordinary build, against gcov on an instrumented one at -O0.

Lines that hold only a label or a brace are left out. The columns are percentages:

- hidden: of gcov's missed lines in functions that ran, those that emucov does not list at all.
- false hits, false misses, undecided: of the lines that both list.
- branches: of the lines that have branches in gcov, those with as many outcomes in emucov, and as many covered.
  This is given only for C, because in C++ gcov also counts each call that might throw.

emucov adds up the copies of a condition, whereas gcov lists them one after the other. So gcov's build ignores
`always_inline`, and the branches of a header's function are added up over the units that have it.
"""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from pathlib import Path

import harness
from harness import WORK, WORKLOADS, Architecture, Options, Table

FLAGS = ["-ffp-contract=off", "-U__OPTIMIZE_SIZE__", "-static", "-w", "-lm"]
"""All builds must take the same paths, so none fuses multiplications, and the source cannot tell -Os from -O0."""
STB = Path("/usr/include/stb")
GOOGLETEST = Path("/usr/src/googletest/googletest")
NO_STATEMENT = re.compile(r"[{};\s]*((case\s[^;]*|\w+(\(\w+\))?\s*):[{\s]*)?")

Place = tuple[Path, int]
"""A file and a line."""


@dataclass(frozen=True)
class Program:
    """A program that takes no arguments, and the folders whose sources are compared."""

    name: str
    sources: list[Path]
    flags: list[str]
    scope: list[Path]

    @property
    def is_cxx(self) -> bool:
        """Whether any source is C++."""
        return any(source.suffix != ".c" for source in self.sources)


@dataclass
class Coverage:
    """One tool's view of a run."""

    output: str
    states: dict[Place, str] = field(default_factory=dict)
    """Each is "hit", "missed" or "undecided"."""
    outcomes: dict[Place, tuple[int, int]] = field(default_factory=dict)
    """All and covered."""
    in_function_that_ran: set[Place] = field(default_factory=set)


def programs(options: Options) -> Iterator[Program]:
    """The folders that the user named, or else the chosen programs from Debian's packages."""
    for folder in options.folders:
        sources = sorted(path for path in folder.rglob("*") if path.suffix in (".c", ".cc", ".cpp"))
        yield Program(folder.name, sources, [f"-I{folder}", f"-I{folder / 'include'}"], [folder])
    samples = [GOOGLETEST / "samples" / f"sample{name}.cc" for name in ("1", "1_unittest", "6_unittest")]
    packaged = [
        Program("codecs", [WORKLOADS / "codecs.c"], [f"-I{STB}", "-DSTBI_NO_SIMD"], [STB, WORKLOADS]),
        Program("toolbox", [WORKLOADS / "toolbox.c"], [f"-I{STB}"], [STB, WORKLOADS]),
        Program(
            "googletest",
            [GOOGLETEST / "src/gtest-all.cc", WORKLOADS / "quiet_gtest_main.cc", *samples],
            [f"-I{GOOGLETEST}", f"-I{GOOGLETEST / 'include'}", "-pthread"],
            [GOOGLETEST],
        ),
    ]
    yield from (program for program in packaged if not options.folders and options.wants(program.name))


@cache
def text_of(file: Path) -> list[str]:
    """A file's lines, without the comments that end on the line where they start."""
    return [re.sub(r"/\*.*?\*/|//.*", "", line) for line in file.read_text(errors="replace").split("\n")]


def empty_folder(name: str) -> Path:
    """A folder for one run's files."""
    folder = WORK / "verdicts" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def count_outcomes(counts: list[int]) -> tuple[int, int]:
    """How many there are, and how many came up."""
    return len(counts), sum(count > 0 for count in counts)


def by_gcov(architecture: Architecture, program: Program) -> Coverage:
    """A --coverage build under QEMU."""
    folder = empty_folder("gcov")
    compiler = f"{architecture.triplet}-{'g++' if program.is_cxx else 'gcc'}"
    flags = ["--coverage", "-O0", "-Dalways_inline=unused", *program.flags, *FLAGS]
    command: harness.Command = [compiler, *program.sources, *flags, "-o", "guest"]
    try:
        harness.run([*command, "-D__always_inline__=__unused__"], folder)
    except SystemExit:
        # The compiler's intrinsics use this spelling, and cannot be linked unless they are inlined.
        harness.run(command, folder)
    coverage = Coverage(harness.run([*architecture.qemu, "./guest"], folder))
    gcov = [f"{architecture.triplet}-gcov", "--branch-probabilities", "--json-format", "--stdout"]
    reports = harness.run([*gcov, *folder.glob("*.gcda")], folder).splitlines()
    branches: dict[Place, list[int]] = {}
    for file in (file for report in reports for file in json.loads(report)["files"]):
        path = Path(file["file"]).resolve()
        if not any(path.is_relative_to(scope) for scope in program.scope):
            continue
        for function in file["functions"]:
            if function["execution_count"]:
                numbers = range(function["start_line"], function["end_line"] + 1)
                coverage.in_function_that_ran.update((path, number) for number in numbers)
        for line in file["lines"]:
            place = (path, line["line_number"])
            if NO_STATEMENT.fullmatch(text_of(path)[place[1] - 1]):
                continue
            coverage.states[place] = "hit" if line["count"] else coverage.states.get(place, "missed")
            if counts := [branch["count"] for branch in line["branches"]]:
                branches[place] = list(map(sum, zip_longest(branches.get(place, []), counts, fillvalue=0)))
    coverage.outcomes = {place: count_outcomes(counts) for place, counts in branches.items()}
    return coverage


def by_emucov(options: Options, program: Program, guest: Path) -> Coverage:
    """An ordinary build under emucov."""
    folder = empty_folder("emucov")
    scope = [f"--include={path}" for path in program.scope]
    coverage = Coverage(harness.run([options.emucov, "run", *scope, "--json", "report.json", guest], folder))
    for file in json.loads((folder / "report.json").read_text())["files"]:
        for line in file.get("lines", []):
            if line["state"] != "uncounted":
                place = (Path(file["path"]), line["line"])
                coverage.states[place] = "hit" if line["count"] else line["state"]
                counts = [count for branch in line["branches"] for count in branch["outcomes"]]
                coverage.outcomes[place] = count_outcomes(counts)
    return coverage


def compare(options: Options, table: Table, label: str, expected: Coverage, actual: Coverage) -> None:
    """Prints one row."""
    common = sorted(expected.states.keys() & actual.states.keys())
    missed = [place for place in sorted(expected.in_function_that_ran) if expected.states.get(place) == "missed"]
    branching = [place for place in common if place in expected.outcomes]

    def with_states(theirs: str, ours: str) -> list[Place]:
        return [place for place in common if (expected.states[place], actual.states[place]) == (theirs, ours)]

    columns = {
        "hidden": ([place for place in missed if place not in actual.states], missed),
        "false hits": (with_states("missed", "hit"), common),
        "false misses": (with_states("hit", "missed"), common),
        "undecided": ([place for place in common if actual.states[place] == "undecided"], common),
    }
    shares = [100 * len(found) / max(len(whole), 1) for found, whole in columns.values()]
    differing = [place for place in branching if expected.outcomes[place] != actual.outcomes[place]]
    table.row(label, len(common), *shares, 100 - 100 * len(differing) / len(branching) if branching else None)
    if options.verbose:
        for name, (found, _) in columns.items():
            print(f"    {name}:", *(f"{file.name}:{line}" for file, line in found))
        print("    branches:", *(f"{file.name}:{line}" for file, line in differing))


def builds(options: Options, program: Program, architecture: Architecture) -> Iterator[tuple[str, Path]]:
    """Each build with its label. A C folder is also built for a Cortex-M4, and compared with ARM's gcov."""
    triplet = architecture.triplet
    compilers = {
        f"{architecture.name} GCC": [f"{triplet}-{'g++' if program.is_cxx else 'gcc'}"],
        f"{architecture.name} Clang": ["clang++-19" if program.is_cxx else "clang-19", f"--target={triplet}"],
    }
    if architecture is harness.ARM and options.folders and not program.is_cxx:
        compilers["Cortex-M4 GCC"] = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "--specs=rdimon.specs"]
    for name, (compiler, *target) in compilers.items():
        for level in options.levels:
            flags = [*target, f"-{level}", *program.flags, *FLAGS]
            yield f"{name} -{level}", harness.build(compiler, program.sources, flags)


def run(options: Options) -> None:
    """Prints the comparison."""
    for program in programs(options):
        headings = ("lines", "hidden", "false hits", "false misses", "undecided", "branches")
        table = Table(f"Verdicts on {program.name}, against gcov at -O0, in percent", "", *headings)
        for architecture in options.architectures:
            expected = by_gcov(architecture, program)
            if program.is_cxx:
                expected.outcomes.clear()
            for label, guest in builds(options, program, architecture):
                actual = by_emucov(options, program, guest)
                if actual.output != expected.output:
                    raise SystemExit(f"bench: {label} printed {actual.output!r}, not {expected.output!r}")
                compare(options, table, label, expected, actual)
