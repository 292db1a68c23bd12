"""Guests that strain one part of an emulator: time beside QEMU's, and memory beside the guest's own."""

from harness import (
    WORKLOADS,
    X86_64,
    Architecture,
    Options,
    Table,
    build,
    build_workload,
    compare,
    measure_once,
)
from peers import Guest

ROUNDS = {
    "syscalls": 150000,
    "mmap": 30000,
    "threads": 40,
    "indirect": 5000000,
    "heap": 30,
    "recursion": 15,
}
FIRMWARE_ROUNDS = 30000000
DATA_GAPS = {"code and data apart": 8192, "code and data in a page": 0}


def cliff(architecture: Architecture, name: str, rounds: int) -> Guest:
    """One mode of cliffs.c."""
    program = build_workload(architecture, "cliffs.c", ["-static", "-pthread"])
    return Guest(name, architecture, [program, name, str(rounds)])


def run_linux(options: Options) -> None:
    """The guest's own memory is that of a native x86-64 run. Memory is flat if a tenth of the run needs as much."""
    headings = ("emucov s", "QEMU s", "emucov/QEMU", "native MB", "QEMU MB", "emucov MB", "at 1/10 length")
    table = Table("Cliffs", "", *headings)
    for name in filter(options.wants, ROUNDS):
        rounds = options.scaled(ROUNDS[name])
        tenth = max(1, rounds // 10)
        native = measure_once(cliff(X86_64, name, tenth).command)
        for architecture in options.architectures:
            guest = cliff(architecture, name, rounds)
            results = compare(options, {"emucov": guest.under_emucov(options), "qemu": guest.under_qemu()})
            emucov, qemu = results["emucov"], results["qemu"]
            short = measure_once(cliff(architecture, name, tenth).under_emucov(options))
            memory = (round(each.peak_megabytes) for each in (native, qemu, emucov, short))
            table.row(guest.label, emucov.seconds, qemu.seconds, emucov.seconds / qemu.seconds, *memory)


def run_firmware(options: Options) -> None:
    """The same loop, with its data in the page of its code and in another."""
    table = Table("Firmware that runs from RAM", "", "emucov s", "QEMU s", "emucov/QEMU", "emucov MB")
    for label, gap in DATA_GAPS.items():
        flags = ["-O2", "-mcpu=cortex-m4", "-nostdlib", f"-DROUNDS={options.scaled(FIRMWARE_ROUNDS)}"]
        flags += [f"-Wl,--defsym=GAP={gap}", f"-T{WORKLOADS / 'ram_code.ld'}"]
        image = build("arm-none-eabi-gcc", [WORKLOADS / "ram_code.c"], flags)
        board = ["qemu-system-arm", "-machine", "mps2-an386", "-display", "none", "-semihosting", "-kernel"]
        results = compare(options, {"emucov": [options.emucov, "run", image], "qemu": [*board, image]})
        emucov, qemu = results["emucov"], results["qemu"]
        table.row(label, emucov.seconds, qemu.seconds, emucov.seconds / qemu.seconds, round(emucov.peak_megabytes))


def run(options: Options) -> None:
    """Prints the comparisons."""
    run_linux(options)
    if options.wants("firmware"):
        run_firmware(options)
