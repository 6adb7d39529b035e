"""The arguments of `usage`."""

import argparse
from datetime import date

from rsitax_tui.cli.arguments.shared import Commands, add_command
from rsitax_tui.core.folders import typed_path


def add_usage(commands: Commands) -> None:
    usage = add_command(commands, "usage", "show the tax in your agents' own logs", "usage:usage")
    usage.epilog = (
        "Reads the logs of Claude Code, Codex, pi and Hermes. It changes, stores and sends nothing."
    )
    usage.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        type=typed_path,
        help="logs, or folders (default: the usual places)",
    )
    usage.add_argument("--since", metavar="DATE", type=_day, help="the first day, such as 2026-07-01")
    usage.add_argument(
        "--project", metavar="DIR", type=typed_path, help="only sessions in or below this folder"
    )
    usage.add_argument(
        "--format", type=str.lower, choices=("table", "json", "csv"), help="print it in this form"
    )


def _day(typed: str) -> date:
    try:
        return date.fromisoformat(typed.strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"write '{typed}' as year, month and day, like 2026-07-01") from None
