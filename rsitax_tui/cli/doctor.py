"""`doctor`."""

import argparse

from rsitax_tui.cli.options import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(
        commands, "doctor", "say what works on this machine, and how to fix the rest", _doctor
    )
    parser.add_argument(
        "--backbone", metavar="B", help="test this model instead, with two calls of a few hundred tokens"
    )
    parser.add_argument("--api-base", metavar="URL", help="the server that has the model")


def _doctor(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.checkup import checks, print_checks
    from rsitax_tui.cli.model_checkup import model_checks
    from rsitax_tui.core.errors import InputError

    if args.api_base and args.backbone is None:
        raise InputError("--api-base needs --backbone, which names the model to test there.")
    return print_checks(checks() if args.backbone is None else model_checks(args.backbone, args.api_base))
