"""`methods list` and `methods check`."""

import argparse
import contextlib
import json
import shutil
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import asdict

from rsitax_tui.cli.messages import say
from rsitax_tui.cli.options import order_from
from rsitax_tui.core.figures import counted
from rsitax_tui.core.method_names import BUILT_IN
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.text import printable
from rsitax_tui.engine.exits import FAILED, FINISHED
from rsitax_tui.engine.worker.resume_check import check_resume
from rsitax_tui.methods.registry import MethodSummary, describe_method, find_method

_WIDEST = 110


def list_methods(args: argparse.Namespace) -> int:
    summaries = [describe_method(found.name, found.cls) for found in map(find_method, args.names or BUILT_IN)]
    if args.format == "json":
        print(json.dumps({"methods": list(map(asdict, summaries))}, indent=2))
    else:
        width = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
        print(printable("\n\n".join("\n".join(_described(summary, width)) for summary in summaries)))
    return FINISHED


def _described(method: MethodSummary, width: int) -> Iterator[str]:
    yield f"{method.name}: {method.label}{', experimental' if method.experimental else ''}"
    yield from textwrap.wrap(method.summary, width, initial_indent="  ", subsequent_indent="  ")
    settings = [f"    {parameter.name}={parameter.default}  " for parameter in method.parameters]
    column = min(max(map(len, settings)), width // 2)
    for setting, parameter in zip(settings, method.parameters, strict=True):
        listed = parameter.choices and parameter.choices != ("false", "true")
        about = parameter.description + (f" One of {', '.join(parameter.choices)}." if listed else "")
        lines = textwrap.wrap(
            about, width, initial_indent=setting.ljust(column), subsequent_indent=" " * column
        )
        yield from lines or [setting.rstrip()]


def check(args: argparse.Namespace) -> int:
    # Standard output is the verdict's alone, whatever the method prints as it is imported.
    with contextlib.redirect_stdout(sys.stderr):
        found = check_resume(order_from(args, RunSpec), say)
    lines = [*found.problems]
    if not found.problems:
        lines.append(
            f"Passed. Killed and resumed {counted(found.kills, 'time')}, it did the same as an undisturbed "
            f"run in {counted(found.updates, 'update')}."
        )
    if found.unreached:
        lines.append(f"Not checked, since the simulation never led there: {', '.join(found.unreached)}.")
    print(printable("\n\n".join(lines)))
    return FAILED if found.problems else FINISHED
