"""Runs Linux guests under emucov, qemu-user and Callgrind and natively, side by side."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from harness import Architecture, Command, Options, Table, compare, geometric_mean


@dataclass(frozen=True)
class Guest:
    """A Linux program with its arguments."""

    name: str
    architecture: Architecture
    command: Command
    sysroot: Path | None = None
    """None for a static program."""

    @property
    def label(self) -> str:
        """Its name in a table."""
        return f"{self.architecture.name} {self.name}"

    def under_emucov(self, options: Options, *flags: str) -> Command:
        """A full recording."""
        return [options.emucov, "run", "-o", "profiles", *flags, *self._sysroot_flags(), *self.command]

    def under_qemu(self) -> Command:
        """A plain run."""
        return [*self.architecture.qemu, *self._sysroot_flags(), *self.command]

    def natively(self) -> Command:
        """A run on the host itself."""
        if self.sysroot is None or self.sysroot == self.architecture.sysroot:
            return self.command
        libraries = ":".join(f"{self.sysroot}/{folder}/{self.architecture.triplet}" for folder in ("lib", "usr/lib"))
        return [self.sysroot / "lib64/ld-linux-x86-64.so.2", "--library-path", libraries, *self.command]

    def under_callgrind(self, *flags: str) -> Command:
        """A recording with the information that emucov's has."""
        callgrind = ["valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes"]
        return [*callgrind, *flags, *self.natively()]

    def _sysroot_flags(self) -> Command:
        return [] if self.sysroot is None else ["-L", self.sysroot]


def compare_with_peers(options: Options, title: str, guests: Callable[[Architecture], Iterable[Guest]]) -> None:
    """Prints a table with a geometric mean for each architecture."""
    headings = ("emucov s", "QEMU s", "emucov/QEMU", "native s", "emucov/native", "Callgrind s", "Callgrind/emucov")
    table = Table(title, "", *headings)
    for architecture in options.architectures:
        over_qemu: list[float] = []
        over_native: list[float] = []
        under_callgrind: list[float] = []
        for guest in guests(architecture):
            commands = {"emucov": guest.under_emucov(options), "qemu": guest.under_qemu()}
            if architecture.native:
                commands["native"] = guest.natively()
            if architecture.native and options.valgrind:
                commands["callgrind"] = guest.under_callgrind()
            seconds = {name: result.seconds for name, result in compare(options, commands).items()}
            over_qemu.append(seconds["emucov"] / seconds["qemu"])
            cells = [seconds["emucov"], seconds["qemu"], over_qemu[-1]]
            if "native" in seconds:
                over_native.append(seconds["emucov"] / seconds["native"])
                cells += [seconds["native"], over_native[-1]]
            if "callgrind" in seconds:
                under_callgrind.append(seconds["callgrind"] / seconds["emucov"])
                cells += [seconds["callgrind"], under_callgrind[-1]]
            table.row(guest.label, *cells)
        label = f"{architecture.name} geometric mean"
        means = [geometric_mean(ratios) for ratios in (over_qemu, over_native, under_callgrind)]
        table.row(label, None, None, means[0], None, means[1], None, means[2])
