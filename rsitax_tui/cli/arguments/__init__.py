"""What each command takes. Nothing slow is imported here, so that `--help` is instant."""

import argparse
from collections.abc import Iterable
from typing import Any, NoReturn

from rsitax_tui import __version__
from rsitax_tui.cli.arguments.commands import add_commands
from rsitax_tui.core.errors import suggestion
from rsitax_tui.engine.exits import BAD_INPUT


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later release adds an option like it.
        super().__init__(allow_abbrev=False, **options)
        self.add_argument("--version", action="version", version=f"rsitax-tui {__version__}")

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """Reports a stray argument where it arises, so that the hint is one of that command's own."""
        parsed, unknown = super().parse_known_args(args, namespace)
        if unknown:
            option = unknown[0].partition("=")[0]
            hint = suggestion(option, self._option_string_actions) if option.startswith("-") else ""
            self.error(f"unexpected argument '{unknown[0]}'. {hint}")
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {message.rstrip()}\nSee: {self.prog} --help\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="rsitax-tui",
        description="Measure, live, what self-improving agents pay in tokens for improving. "
        "With no command, opens the launcher.",
        epilog="Exit status: 0 finished, 1 failed, 2 bad input, 3 stopped by a budget, 130 interrupted.",
    )
    parser.set_defaults(handler="app:launcher")
    add_commands(parser.add_subparsers(title="commands", metavar="COMMAND"))
    return parser
