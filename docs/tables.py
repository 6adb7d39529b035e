"""Writes the tables of reference.md from the code: `python docs/tables.py`.

Each table stands between the comments `<!-- NAME -->` and `<!-- end -->`. The rest of the page is left alone.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import rsitax_tui
from rsitax_tui.cli.arguments import build_parser
from rsitax_tui.core.method_names import BUILT_IN
from rsitax_tui.core.options import OPTIONS, Group, flag_of
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods.registry import ParameterSummary, describe_method, find_method
from rsitax_tui.reports import run_lists
from rsitax_tui.reports.columns import Columns
from rsitax_tui.reports.grid_tables import CELL
from rsitax_tui.reports.own_files import PART, SKILL
from rsitax_tui.reports.records import call_records, run_record
from rsitax_tui.reports.verdict_columns import PAIR, VERDICT
from rsitax_tui.ui.keys import KEYS

PAGE = Path(__file__).with_name("reference.md")
RECORDING = Path(rsitax_tui.__file__).with_name("recordings") / "1-static.rsitax"


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(re.sub(r"([|*])", r"\\\1", cell) for cell in cells) + " |"

    return "\n".join([line(headers), "|---" * len(headers) + "|", *map(line, rows)])


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}"


def with_choices(text: str, choices: Sequence[str]) -> str:
    """A switch has two choices too, which go without saying."""
    listed = choices and choices[0] not in ("no", "false")
    return f"{text} One of {code(choices)}." if listed else text


def command_rows(parser: argparse.ArgumentParser) -> Iterator[list[str]]:
    # argparse has no public way to list what a parser takes.
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from command_rows(command)
            return
    name = parser.prog.removeprefix("rsitax-tui ")
    operands = [
        str(action.metavar or action.dest.upper()) for action in parser._actions if not action.option_strings
    ]
    flags = [action.option_strings[0] for action in parser._actions if action.option_strings]
    flags = [flag for flag in flags if flag not in ("-h", "--version")]
    if name == "run":
        further = code(flag for flag in flags if flag not in map(flag_of, OPTIONS))
        options = f"[Those below](#options-of-a-run), {further}"
    else:
        options = code(flags)
    yield [code([" ".join([name, *operands])]), parser.description or "", options]


def commands() -> str:
    return table(["Command", "What it does", "Options"], command_rows(build_parser()))


def options() -> str:
    rows = [
        [
            code([f"{flag_of(name)} {option.metavar}".strip()]),
            option.unset,
            with_choices(option.help, option.choices) + (" Repeatable." if option.repeatable else ""),
        ]
        for group in get_args(Group)
        for name, option in OPTIONS.items()
        if option.group == group
    ]
    return table(["Option", "Default", "Meaning"], rows)


def parameters() -> str:
    """A parameter that several methods share has one row."""
    owners: dict[ParameterSummary, list[str]] = defaultdict(list)
    for name in BUILT_IN:
        for parameter in describe_method(name, find_method(name).cls).parameters:
            owners[parameter].append(name)
    rows = [
        [
            "all" if len(methods) == len(BUILT_IN) else ", ".join(methods),
            code([f"{parameter.name}={parameter.default}"]),
            with_choices(parameter.description, parameter.choices),
        ]
        for parameter, methods in owners.items()
    ]
    return table(["Method", "Parameter and default", "Meaning"], rows)


def keys() -> str:
    rows = [[code(key.default.split(",")), code([name]), sentence(key.meaning)] for name, key in KEYS.items()]
    return table(["Keys", "Action", "What it does"], rows)


def stored(columns: Columns[Any]) -> list[str]:
    return [column.key for column in columns if column.value]


def columns() -> str:
    run = open_run(RECORDING)
    of_rows = {
        "runs": list(run_record(run)),
        "tasks": stored(run_lists.TASK),
        "calls": list(next(call_records(run))),
        "updates": stored(run_lists.UPDATE),
        "stages": stored(run_lists.STAGE),
        "categories": stored(run_lists.CATEGORY),
        "artifacts": stored(run_lists.ARTIFACT),
        "learning_curve": stored(run_lists.BLOCK),
        "skills": stored(SKILL),
        "diagnostics": stored(run_lists.FINDING),
        "verdicts": stored(VERDICT),
        "comparisons": stored(PAIR),
        "parts": [key for key in stored(PART) if key not in stored(VERDICT)],
        "cells": stored(CELL),
    }
    return table(["List", "Keys of each row"], ([code([name]), code(keys)] for name, keys in of_rows.items()))


def current(page: str) -> str:
    """The page with each table as the code now gives it."""
    for write in (commands, options, parameters, keys, columns):
        opening = f"<!-- {write.__name__} -->"
        start = page.index(opening) + len(opening)
        page = f"{page[:start]}\n\n{write()}\n\n{page[page.index('<!-- end -->', start) :]}"
    return page


if __name__ == "__main__":
    PAGE.write_text(current(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
