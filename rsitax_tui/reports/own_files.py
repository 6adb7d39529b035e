"""The reports on a person's own files: each skill's use, and what each part is worth."""

from collections.abc import Callable, Sequence

from rsitax_tui.core.figures import UNDEFINED, dollars, short_count
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.skills import SkillUse, skill_uses
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.columns import Column, Columns, attributes
from rsitax_tui.reports.tables import Table
from rsitax_tui.reports.verdict_columns import VERDICT
from rsitax_tui.reports.verdicts import VerdictText, with_interval
from rsitax_tui.reports.wording import about, signed

_EFFECTS = {1: "more", -1: "less", 0: "cannot_tell"}
_SKILLS_NOTE = (
    "Listing is what a skill's name and description cost over all requests, whether or not it was opened. "
    "It is a part of carrying. Reading a skill is in the rest of the work."
)
PARTS_TITLE = "What each part is worth"
_PARTS_NOTE = (
    "Each row sets the rollouts that had the part against those of the same tasks that lacked it. "
    "Gains are in points of accuracy, and brackets hold 95% intervals. "
    "The verdicts allow for trying many parts. "
    '"Cannot tell" does not mean that a part is useless.'
)


def listing_cost(use: SkillUse) -> str:
    return about(short_count(use.listing_tokens), True) if use.listed else "not listed"


SKILL = Columns[SkillUse](
    Column("name", "skill", lambda use: use.name),
    Column("tasks", value=lambda use: len(use.given)),
    *attributes("listed"),
    Column(
        "opened",
        "opened in tasks>",
        lambda use: len(use.opened),
        lambda use: f"{len(use.opened)} of {len(use.given)}",
    ),
    Column("opened_in", value=lambda use: [task.position for task in use.opened]),
    *attributes("opens"),
    Column("listing_tokens", "listing>", lambda use: round(use.listing_tokens), listing_cost),
    Column(
        "listing_usd",
        "dollars>",
        lambda use: use.listing_usd and round(use.listing_usd, 10),
        lambda use: about(dollars(use.listing_usd), True) if use.listing_usd else "",
    ),
    Column("estimated", value=lambda _: True),
    Column(
        "solved",
        "of them solved>",
        format=lambda use: str(sum(task.solved for task in use.opened)) if use.opened else "",
    ),
)


def skills_table(runs: Sequence[Run], *, named: bool = False) -> Table:
    rows = [
        (label, use)
        for run, label in zip(runs, run_labels(runs), strict=True)
        if not (named and run.spec.without)
        for use in skill_uses(run)
    ]
    shown = Columns[tuple[str, SkillUse]](
        Column("run", "run", lambda row: row[0]),
        *SKILL.choose("name", "opened", "solved", "listing_tokens", "listing_usd").of(lambda row: row[1]),
    )
    return shown.hiding(run=not named).table("Skills", rows, _SKILLS_NOTE, any(run.simulated for run in runs))


def _solves(text: VerdictText) -> str:
    return _EFFECTS[text.verdict.gain.sign]


def _spends(text: VerdictText) -> str:
    saving = text.verdict.usd_saving or text.verdict.saving
    return _EFFECTS[-saving.sign if saving else 0]


def part_answer(text: VerdictText) -> str:
    if text.verdict.caveats:
        return "Not comparable"
    solved = {"more": "helps", "less": "hurts"}.get(_solves(text))
    spent = {"more": "costs more", "less": "saves"}.get(_spends(text))
    if spent and not solved:
        return f"{spent}; accuracy unclear".capitalize()
    return ", ".join(filter(None, [solved, spent])).capitalize() or "Cannot tell"


def _carrying(text: VerdictText) -> str:
    return signed(text.verdict.extra.tokens.carry / text.verdict.tasks, short_count, text.estimated)


def _if_tested(key: str, header: str, write: Callable[[VerdictText], str]) -> Column[VerdictText]:
    return Column(key, header, format=lambda text: write(text) if text.tested else UNDEFINED)


PART = Columns[VerdictText](
    Column("part", "part", lambda text: text.verdict.part or text.runs[1].spec.without or ""),
    Column("solves", value=_solves),
    Column("spends", value=_spends),
    *VERDICT.hiding(summary=True, spend=True),
    Column("summary", "verdict", part_answer),
    Column("with", "with>", format=lambda text: f"{text.verdict.solved}/{text.verdict.tasks}"),
    Column("without", "without>", format=lambda text: f"{text.verdict.baseline_solved}/{text.verdict.tasks}"),
    _if_tested("part_gain", "gain>", lambda text: with_interval(text.verdict.gain)),
    _if_tested("spend", "spend>", lambda text: text.spend_change),
    _if_tested("carrying", "carrying a task>", _carrying),
)
"""A verdict on the whole against a copy that lacks the part."""


def parts_table(study: Study) -> Table:
    labels = dict(zip(study.runs, run_labels(study.runs), strict=True))
    texts = [VerdictText(verdict, labels[verdict.pairs[0][0]], "") for verdict in study.part_verdicts]
    shown = PART.choose("label", "part", "with", "without", "part_gain", "spend", "carrying", "summary")
    # Between random halves, the other parts' sizes would drown out a part's own.
    by_halves = any(text.verdict.part for text in texts)
    shown = shown.headed(label="of").hiding(
        label=len({text.method for text in texts}) == 1, carrying=by_halves
    )
    return shown.table(PARTS_TITLE, texts, _PARTS_NOTE, any(run.simulated for run in study.runs))
