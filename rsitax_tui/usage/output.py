"""The figures of `usage` in words and tables, for the terminal and for the screen."""

from collections.abc import Iterator, Mapping, Sequence

from rsitax_tui.backbones.catalog import how_to_price
from rsitax_tui.core.figures import UNDEFINED, counted, dollars, percent
from rsitax_tui.journal.events import Spend
from rsitax_tui.reports import wording
from rsitax_tui.reports.tables import Table, text_table
from rsitax_tui.usage.summary import Learnt, Split, Summary

NOT_RECORDED = "not recorded"
NO_CALLS = "No calls of Claude Code, Codex, pi or Hermes were found."
COST_NOT_WORTH = "Logs show what learning costs, and never whether it helps."

_MOST_ROWS = 10


def tokens(spend: Spend | None, missing: str = NOT_RECORDED) -> str:
    return missing if spend is None else wording.tokens(spend)


def cost(spend: Spend | None) -> str:
    """Where only some of the tokens have a price, it is a lower bound."""
    if spend is None:
        return UNDEFINED
    if spend.unpriced and not spend.usd:
        return dollars(None)
    return ("≥" if spend.unpriced else "") + wording.about(dollars(spend.usd), spend.estimated)


def rate(split: Split) -> str:
    return wording.about(percent(split.tax_rate), split.tax.estimated)


def explored(split: Split) -> Spend | None:
    return split.explore if split.explore_recorded else None


def _heading(summary: Summary) -> str:
    sessions, calls = counted(summary.sessions, "session"), counted(summary.split.total.calls, "call")
    return f"{', '.join(summary.agents)}: {sessions} and {calls}, from {summary.first} to {summary.last}"


def notes(summary: Summary) -> Iterator[str]:
    """What a reader must know in order to trust the figures."""
    if summary.agents:
        yield "Dollars are list prices, which a subscriber does not pay. Totals cover the logged calls."
    elif summary.sessions_left_out:
        yield f"--since or --project left out {counted(summary.sessions_left_out, 'session')}."
    if summary.unpriced_models:
        yield f"No price is known for {', '.join(summary.unpriced_models)}."
        yield how_to_price(summary.unpriced_models[0])
    for missing in summary.not_recorded:
        yield f"Not recorded: {missing}."
    if summary.unreadable_lines:
        yield f"{counted(summary.unreadable_lines, 'line')} could not be read."
    if files := summary.unreadable_files:
        yield f"{counted(len(files), 'file')} could not be read to the end, such as {files[0]}."


def as_text(summary: Summary) -> str:
    """What matters most comes last, so that it is what stays on the screen."""
    weeks = {str(monday): split for monday, split in reversed(summary.weeks.items())}
    unused = [each for each in summary.learnt if each.unused]
    tables = [
        _splits("By week", "Week of", weeks),
        _splits("By project", "Project", summary.projects),
        _learnt("Opened, or always loaded", [each for each in summary.learnt if not each.unused]),
        _learnt(f"Never opened from {summary.first} to {summary.last}", unused),
    ]
    blocks = [text_table(table) for table in tables if table.rows]
    lines = list(notes(summary))
    if summary.agents:
        blocks.append(text_table(_totals(summary)))
        lines.append(f"{COST_NOT_WORTH} In the app, one key prepares the race that tells.")
    else:
        blocks.append(NO_CALLS)
    return "\n\n".join(filter(None, [*blocks, "\n".join(lines)]))


def _totals(summary: Summary) -> Table:
    split = summary.split
    parts = {
        "Work": split.task,
        "Of that, carrying": split.carry,
        "Writing": split.write,
        "Exploring": explored(split),
        "Tax": split.tax,
        "Total": split.total,
    }
    rows = [[name, tokens(spend), cost(spend), of_work(spend, split)] for name, spend in parts.items()]
    rows[0][-1] = rows[-1][-1] = ""
    return Table(_heading(summary), ["", "Tokens>", "Cost>", "Of the work>"], rows)


def of_work(spend: Spend | None, split: Split) -> str:
    if spend is None or not split.task.tokens:
        return UNDEFINED
    return wording.about(percent(spend.tokens / split.task.tokens), spend.estimated)


def _splits(title: str, column: str, splits: Mapping[str, Split]) -> Table:
    rows = [
        [name or "unknown", *map(tokens, (each.task, each.carry, each.tax)), rate(each), cost(each.total)]
        for name, each in splits.items()
    ]
    return _first_rows(title, [column, "Work>", "Carrying>", "Tax>", "Tax rate>", "Cost>"], rows)


def _learnt(title: str, learnt: Sequence[Learnt]) -> Table:
    rows = [
        [
            each.item.name,
            each.item.kind,
            "" if each.unused else str(each.opened or "always"),
            *(tokens(spend, UNDEFINED) for spend in (each.writing, each.listing)),
            cost(each.cost if each.cost.tokens else None),
        ]
        for each in learnt
    ]
    return _first_rows(title, ["Name", "Kind", "Opened>", "Writing>", "Carrying>", "Cost>"], rows)


def _first_rows(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(title, header, rows[:_MOST_ROWS])
    # The totals below say what `~` marks.
    table.note = f"And {len(rows) - _MOST_ROWS:,} more, in --format csv." if len(rows) > _MOST_ROWS else ""
    return table
