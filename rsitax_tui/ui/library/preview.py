"""A few lines on the run under the cursor."""

from textual.content import Content

from rsitax_tui.core.figures import counted, duration, percent
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.use import split_by_use
from rsitax_tui.ui.widgets.meter import breakdown, tax_bar, tokens, work_bar
from rsitax_tui.ui.widgets.strip import strip_of
from rsitax_tui.ui.widgets.text import MUTED, WARNING, cell, joined, label, spread


def preview(run: Run, width: int) -> Content:
    bar = max(width - 14, 8)
    changes = sum(update.changed for update in run.updates)
    unused = split_by_use(run).unused_share
    facts = [
        f"{run.done} of {counted(len(run.tasks), 'task')} in {duration(run.elapsed_s())}",
        run.updates and f"{changes} of {counted(len(run.updates), 'update')} changed the state",
        None
        if unused is None
        else f"{percent(unused)} of the tax unused{' so far' * (run.status != 'finished')}",
    ]
    lines = [
        strip_of(run, width).line,
        joined(fact or None for fact in facts),
        label(run.reason, WARNING),
        Content.assemble(
            ("work ", MUTED), work_bar(run.spend, bar), cell(tokens(run.spend.task), 9, right=True)
        ),
        Content.assemble(
            ("tax  ", MUTED), tax_bar(run.spend, bar), cell(tokens(run.spend.tax), 9, right=True)
        ),
        spread(breakdown(run.spend), label(run.id, MUTED), width),
    ]
    return Content("\n").join(line.truncate(width, ellipsis=True) for line in lines)
