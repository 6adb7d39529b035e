"""Turns parsed options into an order."""

import argparse
from typing import TypeVar

from pydantic import BaseModel

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.options import flag_of
from rsitax_tui.core.userfiles import validated

Order = TypeVar("Order", bound=BaseModel)


def order_from(args: argparse.Namespace, kind: type[Order], **fields: object) -> Order:
    """Fills `kind` from the options of the same names."""
    given = {name: getattr(args, name, None) for name in kind.model_fields}
    if "parameters" in given:
        given["parameters"] = _parameters(args.parameters or [])
    chosen = {name: value for name, value in (given | fields).items() if value is not None}
    return validated(kind, chosen, "wrong option", flag_of)


def _parameters(assignments: list[str]) -> dict[str, str]:
    parameters = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not (equals and name.strip()):
            raise InputError(f"--set takes KEY=VALUE, not '{assignment}'.")
        parameters[name.strip()] = value.strip()
    return parameters
