"""`usage`. Each format imports only what it needs, since reading the logs takes little longer than that."""

import argparse
import sys
from functools import partial

from rsitax_tui.cli.messages import print_json, print_text, say
from rsitax_tui.core.settings import load_settings
from rsitax_tui.engine.exits import FINISHED
from rsitax_tui.usage.records import flat_records, summary_record
from rsitax_tui.usage.splitting import read_usage


def usage(args: argparse.Namespace) -> int:
    read = partial(read_usage, args.paths, load_settings(), since=args.since, project=args.project)
    if args.format is None and sys.stdout.isatty() and sys.stdin.isatty():
        from rsitax_tui.ui.main import show

        return show(logs=read)
    summary = read()
    if args.format == "json":
        return print_json(summary_record(summary))
    if args.format == "csv":
        from rsitax_tui.reports.flat import csv_of
        from rsitax_tui.usage.output import notes

        sys.stdout.buffer.write(csv_of(list(flat_records(summary))).encode(errors="replace"))
        say("\n".join(notes(summary)))
    else:
        from rsitax_tui.usage.output import as_text

        print_text(as_text(summary))
    return FINISHED
