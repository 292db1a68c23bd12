"""Whether each line is hit or missed: emucov on an ordinary build, against gcov on an instrumented one at -O0."""

import json
import shutil
from pathlib import Path

import harness
from harness import WORK, WORKLOADS, Architecture, Options, Table

Counts = dict[tuple[str, int], int]
"""By file name and line."""

FLAGS = ["-I/usr/include/stb", "-DSTBI_NO_SIMD", "-ffp-contract=off", "-static", "-lm"]
"""Without fused multiplications all builds compute the same, and so take the same paths."""


def empty_folder(name: str) -> Path:
    """A folder for one run's files."""
    folder = WORK / "verdicts" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def by_gcov(architecture: Architecture, source: Path) -> tuple[Counts, str]:
    """The counts of a --coverage build under QEMU, and what it printed."""
    folder = empty_folder("gcov")
    harness.run([f"{architecture.triplet}-gcc", "--coverage", "-O0", source, *FLAGS, "-o", "guest"], folder)
    output = harness.run([*architecture.qemu, "./guest"], folder)
    gcov = [f"{architecture.triplet}-gcov", "--json-format", "--stdout"]
    report = json.loads(harness.run([*gcov, *folder.glob("*.gcda")], folder))
    counts = {
        (Path(file["file"]).name, line["line_number"]): line["count"]
        for file in report["files"]
        for line in file["lines"]
    }
    return counts, output


def by_emucov(options: Options, program: Path) -> tuple[Counts, str]:
    """The counts of a program under emucov, and what it printed."""
    folder = empty_folder("emucov")
    scope: harness.Command = ["--include", "/usr/include/stb", "--include", WORKLOADS]
    output = harness.run([options.emucov, "run", *scope, "--lcov", "lines.info", program], folder)
    counts: Counts = {}
    name = ""
    for record in (folder / "lines.info").read_text().splitlines():
        if record.startswith("SF:"):
            name = Path(record[3:]).name
        elif record.startswith("DA:"):
            line, count = record[3:].split(",")
            counts[name, int(line)] = int(count)
    return counts, output


def compare(options: Options, table: Table, label: str, expected: Counts, actual: Counts) -> None:
    """Prints one row."""
    common = sorted(expected.keys() & actual.keys())
    wrongly_hit = [line for line in common if actual[line] and not expected[line]]
    wrongly_missed = [line for line in common if expected[line] and not actual[line]]
    differing = 100 * (len(wrongly_hit) + len(wrongly_missed)) / len(common)
    table.row(label, len(expected), 100 * len(common) / len(expected), len(wrongly_hit), len(wrongly_missed), differing)
    if options.verbose:
        for name, lines in (("wrongly hit", wrongly_hit), ("wrongly missed", wrongly_missed)):
            print(f"    {name}:", *(f"{file}:{line}" for file, line in lines))


def run(options: Options) -> None:
    """Prints the comparison."""
    for workload in filter(options.wants, ("codecs", "toolbox")):
        source = WORKLOADS / f"{workload}.c"
        headings = ("gcov's lines", "% kept", "wrongly hit", "wrongly missed", "% differing")
        table = Table(f"Line verdicts on {workload}, against gcov at -O0", "", *headings)
        for architecture in options.architectures:
            expected, expected_output = by_gcov(architecture, source)
            compilers = {
                "GCC": (f"{architecture.triplet}-gcc", []),
                "Clang": ("clang-19", [f"--target={architecture.triplet}"]),
            }
            for name, (compiler, target) in compilers.items():
                for level in ("-O0", "-O2"):
                    actual, output = by_emucov(options, harness.build(compiler, [source], [*target, level, *FLAGS]))
                    label = f"{architecture.name} {name} {level}"
                    if output != expected_output:
                        raise SystemExit(f"bench: {label} printed {output!r}, not {expected_output!r}")
                    compare(options, table, label, expected, actual)
