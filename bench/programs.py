"""A full recording of large dynamic programs: two interpreters, a database, a compressor and a test suite."""

import random
from collections.abc import Iterator
from pathlib import Path

import debian
from harness import WORK, WORKLOADS, Architecture, Options, build
from peers import Guest, compare_with_peers

PACKAGES = ("python3-minimal", "lua5.4", "sqlite3", "xz-utils")
GOOGLETEST = Path("/usr/src/googletest/googletest")


def text_file(lines: int) -> Path:
    """Something to compress: words of which a few are common, as in a language."""
    generator = random.Random(1)
    words = ["".join(generator.choices("etaoinshrdlucmfwyp", k=generator.randint(2, 9))) for _ in range(3000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    chosen = generator.choices(words, weights, k=lines * 10)
    path = WORK / "text.txt"
    path.write_text("".join(" ".join(chosen[start : start + 10]) + "\n" for start in range(0, len(chosen), 10)))
    return path


def packaged_programs(options: Options) -> dict[str, tuple[str, list[str | Path]]]:
    """Each workload's program, as a path in its package, and arguments."""
    rows = f".parameter set $rows {options.scaled(7000)}"
    return {
        "python": ("usr/bin/python3", ["-I", "-S", "-B", WORKLOADS / "objects.py", str(options.scaled(4))]),
        "lua": ("usr/bin/lua5.4", [WORKLOADS / "tables.lua", str(options.scaled(10))]),
        "sqlite": ("usr/bin/sqlite3", [":memory:", rows, f".read '{WORKLOADS / 'orders.sql'}'"]),
        "xz": ("usr/bin/xz", ["--stdout", "--threads=1", "-4", text_file(options.scaled(6000))]),
    }


def test_suite(options: Options, architecture: Architecture) -> Guest:
    """One of GoogleTest's own suites, unoptimised as suites usually are."""
    files = ("test/googletest-printers-test.cc", "src/gtest-all.cc", "src/gtest_main.cc")
    flags = ["-O0", f"-I{GOOGLETEST}", f"-I{GOOGLETEST}/include", "-pthread"]
    program = build(f"{architecture.triplet}-g++", [GOOGLETEST / file for file in files], flags)
    arguments = [f"--gtest_repeat={options.scaled(20)}", "--gtest_print_time=0"]
    return Guest("googletest", architecture, [program, *arguments], architecture.sysroot)


def guests(options: Options, architecture: Architecture) -> Iterator[Guest]:
    """The chosen workloads."""
    WORK.mkdir(parents=True, exist_ok=True)
    for name, (program, arguments) in packaged_programs(options).items():
        if options.wants(name):
            root = debian.sysroot(architecture, PACKAGES)
            yield Guest(name, architecture, [root / program, *arguments], root)
    if options.wants("googletest"):
        yield test_suite(options, architecture)


def run(options: Options) -> None:
    """Prints the comparison."""
    compare_with_peers(options, "Large programs", lambda architecture: guests(options, architecture))
