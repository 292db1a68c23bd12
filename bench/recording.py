"""What --toggle-collect and --tests cost, beside a plain recording."""

from harness import WORKLOADS, X86_64, Options, Table, build, measure_all
from peers import Guest
from speed import kernels


def run(options: Options) -> None:
    """Prints the comparison."""
    table = Table("Recording options", "", "plain s", "with it s", "ratio")

    def add_row(label: str, guest: Guest, *option: str) -> None:
        commands = {"plain": guest.under_emucov(options), "option": guest.under_emucov(options, *option)}
        plain, with_option = (result.seconds for result in measure_all(options, commands).values())
        table.row(label, plain, with_option, with_option / plain)

    for guest in kernels(options, X86_64):
        add_row(f"toggle {guest.label}", guest, "--toggle-collect=main")
    program = build("g++", [WORKLOADS / "many_tests.cpp"], ["-O2", "-lgtest_main", "-lgtest"])
    add_row("a thousand tests", Guest("tests", X86_64, [program]), "--tests=auto")
