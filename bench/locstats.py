"""Location statistics of a large C++ binary, beside llvm-dwarfdump."""

import json
import sys
from pathlib import Path

from harness import Command, Options, Table, measure_all

from report import FOLDER, large_binary


def check_buckets(ours: bytes, theirs: bytes) -> None:
    """Ends the benchmark unless the two counted the same."""
    llvm = json.loads(theirs)
    for bucket in json.loads(ours)["buckets"]:
        expected = llvm[f"#variables with {bucket['range']} of parent scope covered by DW_AT_location"]
        if bucket["samples"] != expected:
            sys.exit(f"bench: {bucket['range']} has {bucket['samples']} variables, and for llvm-dwarfdump {expected}")


def run(options: Options) -> None:
    """Prints the comparison."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    library = large_binary()
    debug_file = Path(f"{library}.debug")
    commands: dict[str, Command] = {
        "llvm-dwarfdump": ["llvm-dwarfdump-19", "--statistics", debug_file],
        "emucov locstats": [options.emucov, "locstats", library, "--json", "-"],
    }
    results = measure_all(options, commands)
    llvm = results["llvm-dwarfdump"]
    check_buckets(results["emucov locstats"].output, llvm.output)
    title = f"Location statistics of {debug_file.stat().st_size / 1e6:.0f} MB of debug information"
    table = Table(title, "", "seconds", "over llvm-dwarfdump", "MB")
    for name, result in results.items():
        table.row(name, result.seconds, result.seconds / llvm.seconds, round(result.peak_megabytes))
