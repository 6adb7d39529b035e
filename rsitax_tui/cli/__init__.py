"""The `rsitax-tui` command. A command's module is imported only when it runs, so that `--help` is instant."""

import io
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from rsitax_tui.cli.arguments import build_parser
from rsitax_tui.cli.messages import say
from rsitax_tui.core.crashlog import report_crash
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.engine import exits


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        # A table's lines and marks are not in every encoding.
        sys.stdout.reconfigure(errors="replace")
    args = build_parser().parse_args(argv)
    try:
        status: int = resolve_name(f"{__name__}.{args.handler}")(args)
        sys.stdout.flush()
        return status
    except InputError as error:
        return _fail(str(error), exits.BAD_INPUT)
    except Outage as error:
        return _fail(str(error), exits.FAILED)
    except KeyboardInterrupt:
        return exits.INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return exits.FAILED
    except Exception as error:
        return _fail(report_crash(error), exits.FAILED)


def _fail(message: str, status: int) -> int:
    say(f"rsitax-tui: {message}")
    return status
