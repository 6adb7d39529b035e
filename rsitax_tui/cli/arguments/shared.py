"""Options that several commands share."""

import argparse
from typing import Any, TypeAlias

from rsitax_tui.core.options import OPTIONS, flag_of

Commands: TypeAlias = "argparse._SubParsersAction[Any]"

RUN_HELP = "a run file, or a saved run's id or the start of it"


def add_command(commands: Commands, name: str, summary: str, handler: str) -> argparse.ArgumentParser:
    """`handler` is `module:function` in `rsitax_tui.cli`. It is imported only when the command runs."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(handler=handler)
    return parser


def add_options(group: argparse._ActionsContainer, *names: str, new_run: bool = False) -> None:
    """Only a new run has defaults. Otherwise an option that is left out stays as the run has it."""
    for name in names:
        option = OPTIONS[name]
        notes = [f"One of {', '.join(option.choices)}."] if option.choices and option.metavar else []
        races = new_run and name == "state"
        if option.repeatable:
            notes.append("Repeatable.")
        elif races:
            notes.append("Give it twice to race two versions.")
        notes += [f"Default: {option.unset}."] if new_run else []
        how: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        if option.metavar:
            how = {"action": "append" if option.repeatable or races else "store", "metavar": option.metavar}
        text = " ".join([option.help, *notes]).replace("%", "%%")
        group.add_argument(flag_of(name), dest=name, help=text, **how)


def add_limits(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("limits"), *options_in("limits"))
    add_headless(parser)


def add_headless(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--headless", action="store_true", help="no interface: progress on stderr, the table on stdout"
    )


def options_in(group: str) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.group == group]


def add_allow_changes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-changes",
        action="store_true",
        help="go on although tasks, the method, the agent or the model's settings have changed since",
    )


def add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust",
        action="store_true",
        help="let a run from elsewhere run the code that it names, and send your key where it says",
    )
