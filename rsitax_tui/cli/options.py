"""Options that several commands share, and how parsed options become an order."""

import argparse
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from rsitax_tui.core.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

Commands: TypeAlias = "argparse._SubParsersAction[Any]"
Order = TypeVar("Order", bound="BaseModel")

RUN_HELP = "a run file, or a saved run's id or the start of it"


def add_command(commands: Commands, name: str, summary: str, handler: object) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(handler=handler)
    return parser


def add_limits(parser: argparse.ArgumentParser) -> None:
    limits = parser.add_argument_group("limits")
    limits.add_argument("--max-tokens", metavar="N", help="budget in tokens, such as 500k or 20M")
    limits.add_argument("--max-usd", metavar="X", help="budget in dollars")
    limits.add_argument("--parallel", metavar="N", help="rollouts at once (4 in a new run)")
    parser.add_argument(
        "--headless", action="store_true", help="no interface: progress on stderr, the table on stdout"
    )


def add_learning(group: argparse._ActionsContainer) -> None:
    switch = argparse.BooleanOptionalAction
    group.add_argument("--set", action="append", metavar="KEY=VALUE", help="a method parameter; repeatable")
    group.add_argument(
        "--state", metavar="PATH", help="an exported state to start from, or the file for the method fixed"
    )
    group.add_argument("--freeze", action=switch, help="make no updates")
    group.add_argument("--relief", action=switch, help="save what cannot change the method's decisions")
    group.add_argument("--max-tax", metavar="RATE", help="skip updates that would pass a rate such as 10%%")


def add_allow_changes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-changes",
        action="store_true",
        help="go on although tasks, the method or the model's settings have changed since",
    )


def order_from(args: argparse.Namespace, kind: type[Order], **fields: object) -> Order:
    """Fills `kind` from the options of the same names."""
    from rsitax_tui.core.userfiles import validated

    given = {name: getattr(args, name, None) for name in kind.model_fields}
    if "parameters" in given:
        given["parameters"] = _parameters(args.set or [])
    chosen = {name: value for name, value in (given | fields).items() if value is not None}
    return validated(kind, chosen, "wrong option", lambda name: f"--{name.replace('_', '-')}")


def _parameters(assignments: list[str]) -> dict[str, str]:
    parameters = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not (equals and name.strip()):
            raise InputError(f"--set takes KEY=VALUE, not '{assignment}'.")
        parameters[name.strip()] = value.strip()
    return parameters
