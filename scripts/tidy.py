"""Runs clang-tidy on sources, with Clang's own copies of the build's precompiled headers.

usage: tidy.py TOOLS-DIR BUILD-DIR JOBS SOURCE...
"""

import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def precompile(tools: Path, command: list[str]) -> None:
    """Writes HEADER.pch, which Clang prefers to the HEADER.gch that it cannot read."""
    header = Path(command[command.index("-include") + 1])
    compiled = header.with_name(header.name + ".pch")
    if not compiled.exists() or compiled.stat().st_mtime < max(header.stat().st_mtime, tools.stat().st_mtime):
        flags = command[1 : command.index("-include")]
        flags += ["-Wno-pragma-system-header-outside-header", "-fpch-instantiate-templates"]
        subprocess.run([tools / "clang-22", *flags, header, "-o", compiled], check=True)


def tidy(tools: Path, build: Path, source: str) -> bool:
    result = subprocess.run([tools / "clang-tidy", "-p", build, "--quiet", source], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    tools, build, jobs, sources = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]
    entries = json.loads((build / "compile_commands.json").read_text())
    headers = [shlex.split(entry["command"]) for entry in entries if entry["file"].endswith("cmake_pch.hxx.cxx")]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda command: precompile(tools, command), headers))
        passed = list(pool.map(lambda source: tidy(tools, build, source), sources))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
