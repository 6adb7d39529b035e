"""The `rsitax-tui` command. Each handler imports what it needs, so that `--help` is instant."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence

from rsitax_tui.cli.app import launcher
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.engine import exits

# At Python's default of 700, collections take a tenth of start-up and of a key press, and find little.
_OBJECTS_PER_COLLECTION = 50_000


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        # A table's lines and marks are not in every encoding.
        sys.stdout.reconfigure(errors="replace")
    args = _parsed(sys.argv[1:] if argv is None else argv)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        status: int = args.handler(args)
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
        from rsitax_tui.core.crashlog import report_crash

        return _fail(report_crash(error), exits.FAILED)


def _parsed(words: Sequence[str]) -> argparse.Namespace:
    if not words:
        # Building every command's parser would delay the launcher's first frame.
        return argparse.Namespace(handler=launcher)
    from rsitax_tui.cli.parser import build_parser

    return build_parser().parse_args(words)


def _fail(message: str, status: int) -> int:
    from rsitax_tui.cli.messages import say

    say(f"rsitax-tui: {message}")
    return status
