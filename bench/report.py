"""Reports: a large C++ binary beside llvm-dwarfdump, and how the time grows with the input."""

import shutil
from pathlib import Path

import harness
from debian import sysroot
from harness import AARCH64, WORK, WORKLOADS, X86_64, Command, Options, Table, build_workload, measure, measure_all

FOLDER = WORK / "report"
EVERYTHING = ("--include", "*")
"""The worst case: the standard library's inlined code is counted too."""


def large_binary() -> Path:
    """Ceph's client library from Debian, with its debug file beside it, uncompressed."""
    library = FOLDER / "libcephfs.so"
    if not library.exists():
        root = sysroot(X86_64, ["libcephfs2-dbg"])
        packaged = next(root.rglob("libcephfs.so.2")).resolve()
        identity = harness.run(["readelf", "--notes", packaged]).split("Build ID:")[1].split()[0]
        debug_file = root / "usr/lib/debug/.build-id" / identity[:2] / f"{identity[2:]}.debug"
        harness.run(["objcopy", "--decompress-debug-sections", debug_file, f"{library}.debug"])
        shutil.copy(packaged, library)
    return library


def compare_with_llvm(options: Options) -> None:
    """One row for each kind of report."""
    library = large_binary()
    debug_file = Path(f"{library}.debug")
    megabytes = (library.stat().st_size + debug_file.stat().st_size) / 1e6
    static: Command = [options.emucov, "static", library, *EVERYTHING]
    commands: dict[str, Command] = {
        "llvm-dwarfdump": ["llvm-dwarfdump-19", "--statistics", debug_file],
        "summary": static,
        "lcov": [*static, "--lcov", "out"],
        "callgrind": [*static, "--callgrind", "out"],
    }
    results = measure_all(options, commands)
    table = Table(f"A {megabytes:.0f} MB C++ library", "", "seconds", "over llvm-dwarfdump", "MB")
    for name, result in results.items():
        table.row(
            name, result.seconds, result.seconds / results["llvm-dwarfdump"].seconds, round(result.peak_megabytes)
        )


def many_profiles(options: Options, count: int) -> Command:
    """A report on copies of one profile."""
    folder = FOLDER / f"profiles-{count}"
    shutil.rmtree(folder, ignore_errors=True)
    harness.run([options.emucov, "run", "-o", folder, build_workload(AARCH64, "codecs.c")])
    profile = next(folder.iterdir())
    for copy in range(1, count):
        shutil.copy(profile, profile.with_stem(f"copy-{copy}"))
    return [options.emucov, "report", folder, *EVERYTHING]


def many_units(options: Options, count: int) -> Command:
    """A report on a library that holds one object file many times."""
    flags = ["-O2", "-fPIC", "-I/usr/include/stb", "-c"]
    unit = FOLDER / "unit.o"
    harness.run(["objcopy", "-w", "--localize-symbol=*", harness.build("gcc", [WORKLOADS / "codecs.c"], flags), unit])
    library = FOLDER / f"units-{count}.so"
    harness.run(["gcc", "-shared", *[unit] * count, "-o", library])
    return [options.emucov, "static", library, *EVERYTHING]


def run(options: Options) -> None:
    """Prints the comparisons."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    if options.wants("large"):
        compare_with_llvm(options)
    table = Table("Ten times the input", "", "seconds", "10x seconds", "ratio", "10x MB")
    for name, command, count in (("profiles", many_profiles, 100), ("units", many_units, 10)):
        if options.wants(name):
            small, large = (measure(options, command(options, size)) for size in (count, 10 * count))
            ratio = large.seconds / small.seconds
            table.row(f"{count} {name}", small.seconds, large.seconds, ratio, round(large.peak_megabytes))
