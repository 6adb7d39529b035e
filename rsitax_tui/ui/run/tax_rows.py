"""The tax by update, by stage and by what it bought. Every row leads to its calls."""

from collections.abc import Iterator
from functools import partial

from textual.content import Content

from rsitax_tui.core.figures import counted, percent
from rsitax_tui.ledger.flags import Finding, all_reliefs, diagnostics, what_ifs
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ledger.use import FATE_LABELS, dearest_unused, fate_of, split_by_fate, split_by_use
from rsitax_tui.ui.labels import in_words
from rsitax_tui.ui.run.panes import BLANK, ToArtifact, ToCalls, heading, note, pair
from rsitax_tui.ui.symbols import glyph
from rsitax_tui.ui.widgets.meter import gauge, spend_bar, tokens
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.strip import mark
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, Piece, cell, label, spread

_FATE_STYLES = {"used": GOOD, "pending": MUTED, "never_used": WARNING, "rejected": BAD, "no_result": BAD}
_MOST_UNUSED = 50


def taxed(run: Run) -> Tally:
    return Tally(step for step in run.spend.steps if not step.scored)


def by_update(run: Run, *, most_expensive_first: bool) -> list[Row]:
    parts: list[tuple[Piece, str, Tally]] = [
        (Content(f"{update.number:>3} ") + mark(update), f"update {update.number}", update.spend)
        for update in run.updates
        if update.status != "waiting"
    ]
    if briefings := [step for task in run.tasks for step in task.briefing.steps]:
        parts.append(("brief", "briefings", Tally(briefings)))
    if most_expensive_first:
        parts.sort(key=lambda part: -part[2].tokens)
    most = max((spend.tokens for _, _, spend in parts), default=0)

    def line(name: Piece, spend: Tally, width: int) -> Content:
        return cell(name, 6) + spend_bar(spend, most, width - 13) + cell(tokens(spend), 7, right=True)

    return [Row(partial(line, name, spend), title, ToCalls(title, spend)) for name, title, spend in parts]


def stage_header(width: int) -> Content:
    return spread("  stage", "tokens  share unused", width)


def by_stage(run: Run, *, most_expensive_first: bool) -> list[Row]:
    stages, whole = list(run.stages.values()), taxed(run)
    if most_expensive_first:
        stages.sort(key=lambda stage: -stage.spend.tokens)
    most = max((stage.spend.tokens for stage in stages), default=0)
    name_width = min(max((len(stage.name) for stage in stages), default=0), 24) + 3

    def line(name: Content, spend: Tally, width: int) -> Content:
        unused = split_by_use(run, spend).unused_share
        figures: list[Piece] = [
            tokens(spend),
            (percent(spend.share_of(whole)), MUTED),
            (percent(unused), WARNING if unused else MUTED),
        ]
        end = Content("").join(cell(figure, 7, right=True) for figure in figures)
        return cell(name, name_width) + spend_bar(spend, most, max(width - name_width - len(end), 0)) + end

    return [
        Row(
            partial(line, glyph(stage.category) + " " + label(in_words(stage.name)), stage.spend),
            stage.name,
            ToCalls(in_words(stage.name), stage.spend),
        )
        for stage in stages
    ]


def bought(run: Run) -> list[Row]:
    whole = taxed(run)
    if not whole.tokens:
        return []

    def line(name: str, style: str, spend: Tally, width: int) -> Content:
        share = spend.share_of(whole)
        end = cell(tokens(spend), 7, right=True) + cell((percent(share), MUTED), 7, right=True)
        return cell(name, 22) + gauge(share, max(width - 22 - len(end), 0), style) + end

    rows = [
        Row(
            partial(line, FATE_LABELS[fate], _FATE_STYLES[fate], spend),
            fate,
            ToCalls(FATE_LABELS[fate], spend),
        )
        for fate, spend in split_by_fate(run).items()
        if spend.tokens or fate == "used"
    ]
    if idle := dearest_unused(run)[:_MOST_UNUSED]:
        rows += [BLANK, heading("Most expensive unused" + " so far" * (run.status != "finished"))]
    for artifact, spend in idle:
        fate = fate_of(run, artifact)
        why = "after its last use" if fate == "used" else FATE_LABELS[fate]
        end = Content.assemble((why, MUTED), cell(tokens(spend), 7, right=True))
        rows.append(pair(label(artifact.name), end, ("artifact", artifact.id), ToArtifact(artifact.id)))
    return rows


def savings(run: Run) -> Iterator[Row]:
    if findings := diagnostics(run):
        yield heading("Diagnostics", ("of tax", MUTED))
        for finding in findings:
            yield from _finding(finding, "diagnostic", percent(finding.share_of_tax))
        yield BLANK
    reliefs = what_ifs(run)
    if reliefs:
        yield heading("What --relief saves", ("new tax", MUTED))
    if run.spec.relief and reliefs:
        yield note("It is on, so this is what it left.")
    if len(reliefs) > 1 and (together := all_reliefs(run)):
        reliefs.append(together)
    for finding in reliefs:
        yield from _finding(finding, "relief", percent(finding.tax_rate_without))
    yield from [BLANK] * bool(reliefs)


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
