"""The tax by update, by stage and by what it bought. Every row leads to its calls."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.content import Content

from rsitax_tui.core.figures import counted, percent
from rsitax_tui.ledger.diagnostics import Finding, diagnostics, proposal_free, what_ifs_and_their_sum
from rsitax_tui.ledger.parts import Stage, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.use import Payoff, split_by_use
from rsitax_tui.reports.rows import (
    TaxRow,
    most_expensive_first,
    tax_by_finding,
    tax_by_payoff,
    tax_by_stage,
    tax_by_update,
    unused_artifacts,
)
from rsitax_tui.reports.wording import readable, share, tokens
from rsitax_tui.ui.run.panes import BLANK, ToArtifact, ToCalls, heading, note, pair
from rsitax_tui.ui.symbols import glyph
from rsitax_tui.ui.widgets.meter import gauge, spend_bar
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.strip import mark
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, Piece, cell, label, spread

_PAYOFF_STYLES = {"used": GOOD, "pending": MUTED, "never_used": WARNING}
_MOST_UNUSED = 50


def by_update(run: Run, by_size: bool) -> list[Row]:
    rows = most_expensive_first(tax_by_update(run)) if by_size else tax_by_update(run)
    most = max((row.spend.tokens for row in rows), default=0)

    def line(row: TaxRow[Update | None], width: int) -> Content:
        name = Content(f"{row.subject.number:>3} ") + mark(row.subject) if row.subject else "brief"
        return cell(name, 6) + spend_bar(row.spend, most, width - 13) + cell(row.tokens, 7, right=True)

    return [Row(partial(line, row), row.name, ToCalls(row.name, row.spend)) for row in rows]


def _by_stage(run: Run, by_size: bool) -> list[Row]:
    rows = [row for row in tax_by_stage(run) if row.spend.tokens]
    rows = most_expensive_first(rows) if by_size else rows
    most = max((row.spend.tokens for row in rows), default=0)
    name_width = min(max((len(row.name) for row in rows), default=0), 24) + 3

    def line(row: TaxRow[Stage], width: int) -> Content:
        unused = split_by_use(run, row.spend).unused_share
        figures: list[Piece] = [
            row.tokens,
            (row.share, MUTED),
            (percent(unused), WARNING if unused else MUTED),
        ]
        name = cell(glyph(row.subject.category) + " " + label(readable(row.name)), name_width)
        end = Content("").join(cell(figure, 7, right=True) for figure in figures)
        return name + spend_bar(row.spend, most, max(width - name_width - len(end), 0)) + end

    lines = [Row(partial(line, row), row.name, ToCalls(readable(row.name), row.spend)) for row in rows]
    return [heading("By stage", ("tokens of tax unused", MUTED)), *lines]


def bought(run: Run, by_size: bool) -> list[Row]:
    def line(row: TaxRow[Payoff], width: int) -> Content:
        end = cell(row.tokens, 7, right=True) + cell((f"{row.share} of tax", MUTED), 14, right=True)
        room, style = max(width - 22 - len(end), 0), _PAYOFF_STYLES.get(row.subject, BAD)
        return cell(row.name, 22) + gauge(row.spend.share_of(row.whole), room, style) + end

    rows = [Row(partial(line, row), row.subject, ToCalls(row.name, row.spend)) for row in tax_by_payoff(run)]
    if (fruitless := proposal_free(run)).tokens:
        # It overlaps the rows above, since such a search may re-test a state that stays in use.
        text = f"{share(fruitless, run.spend.all_tax)} of the tax went to searches that proposed nothing."
        rows.append(
            pair((text, MUTED), "", "no proposal", ToCalls("searches that proposed nothing", fruitless))
        )
    rows += [BLANK, *_by_stage(run, by_size)]
    if unused := unused_artifacts(run, _MOST_UNUSED):
        so_far = "" if run.status == "finished" else " so far"
        rows += [BLANK, heading(f"Most expensive unused{so_far}")]
    for row in unused:
        end = Content.assemble((row.remark, MUTED), cell(row.tokens, 7, right=True))
        rows.append(pair(label(row.name), end, ("artifact", row.subject.id), ToArtifact(row.subject.id)))
    return rows


def savings(run: Run, by_size: bool) -> Iterator[Row]:
    def flagged(findings: Sequence[Finding]) -> list[TaxRow[Finding]]:
        rows = tax_by_finding(run, [each for each in findings if each.spend.tokens or each.pending.tokens])
        return most_expensive_first(rows) if by_size else rows

    if findings := flagged(diagnostics(run)):
        yield heading("Spend that could not have mattered", ("tokens of tax", MUTED))
        for row in findings:
            yield from _finding(row.subject, "diagnostic", row.share)
    if reliefs := flagged(what_ifs_and_their_sum(run)):
        yield from [BLANK] if findings else ()
        yield heading("What --relief saves", ("tokens, and the tax then as % of work", MUTED))
        if run.spec.relief:
            yield note("It is on, so this is what it left.")
        for row in reliefs:
            yield from _finding(row.subject, "relief", row.remark)


def _finding(finding: Finding, kind: str, figure: str) -> Iterator[Row]:
    end = tokens(finding.spend) + cell((figure, "bold"), 7, right=True)

    def lines(width: int) -> list[Content]:
        first, *rest = label(finding.label).wrap(max(width - 14, 8)) or [Content()]
        return [spread(first, end, width), *(line.pad_left(2) for line in rest)]

    yield Row(lines, (kind, finding.rule), ToCalls(finding.label, finding.spend))
    if finding.pending.steps:
        text = (
            f"  {tokens(finding.pending)} more in {counted(len(finding.pending.steps), 'step')}, unless used"
        )
        yield pair(
            (text, MUTED), "", (kind, finding.rule, "pending"), ToCalls(finding.label, finding.pending)
        )
