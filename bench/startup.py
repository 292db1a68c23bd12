"""An empty dynamic program: what a harness pays for each test that it starts."""

from dataclasses import replace

from harness import Options, Table, build_workload, compare
from peers import Guest

MORE_REPEATS = 5
"""Short runs vary more and cost less."""


def run(options: Options) -> None:
    """Prints the comparison."""
    table = Table("An empty dynamic program", "", "emucov ms", "QEMU ms", "emucov/QEMU", "emucov MB")
    for architecture in options.architectures:
        guest = Guest("empty", architecture, [build_workload(architecture, "empty.c", [])], architecture.sysroot)
        commands = {"emucov": guest.under_emucov(options), "qemu": guest.under_qemu()}
        results = compare(replace(options, repeats=options.repeats * MORE_REPEATS), commands)
        emucov, qemu = results["emucov"], results["qemu"]
        ratio = emucov.seconds / qemu.seconds
        table.row(guest.label, emucov.seconds * 1000, qemu.seconds * 1000, ratio, round(emucov.peak_megabytes))
