"""A full recording of floating-point and vector kernels, built with -O3."""

from collections.abc import Iterator

from harness import Architecture, Options, build_workload
from peers import Guest, compare_with_peers

KERNEL_ROUNDS = {"nbody": 120, "product": 150, "fir": 300, "blend": 400}


def kernels(options: Options, architecture: Architecture) -> Iterator[Guest]:
    """The chosen workloads, each of which takes QEMU about half a second."""
    for name, rounds in KERNEL_ROUNDS.items():
        if options.wants(name):
            program = build_workload(architecture, "numeric.c", ["-O3", "-static"])
            yield Guest(name, architecture, [program, name, str(options.scaled(rounds))])


def run(options: Options) -> None:
    """Prints the comparison."""
    compare_with_peers(options, "Numeric kernels", lambda architecture: kernels(options, architecture))
