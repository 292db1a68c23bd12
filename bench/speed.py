"""A full recording of call-heavy, branch-heavy and memory-heavy kernels."""

from collections.abc import Iterator

from harness import Architecture, Options, build_workload
from peers import Guest, compare_with_peers

KERNEL_ROUNDS = {
    # Calls
    "calls": 150,
    "sort": 100,
    # Branches
    "format": 80,
    "branches": 200,
    # Memory
    "scatter": 100,
    "matrix": 120,
}
CODEC_SIDE = 128
CODEC_ROUNDS = 10


def kernels(options: Options, architecture: Architecture) -> Iterator[Guest]:
    """The chosen workloads, each of which takes QEMU about half a second."""
    for name, rounds in KERNEL_ROUNDS.items():
        if options.wants(name):
            program = build_workload(architecture, "kernels.c")
            yield Guest(name, architecture, [program, name, str(options.scaled(rounds))])
    if options.wants("codecs"):
        program = build_workload(architecture, "codecs.c")
        yield Guest("codecs", architecture, [program, str(CODEC_SIDE), str(options.scaled(CODEC_ROUNDS))])


def run(options: Options) -> None:
    """Prints the comparison."""
    compare_with_peers(options, "Kernels", lambda architecture: kernels(options, architecture))
