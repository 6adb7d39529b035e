"""The reports on a person's own files: each skill's use, and what each part is worth."""

from collections.abc import Sequence
from typing import Any

from rsitax_tui.core.figures import UNDEFINED, dollars, short_count
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.skills import SkillUse, skill_uses
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import Verdict
from rsitax_tui.reports.tables import Table
from rsitax_tui.reports.verdicts import VerdictText, with_interval
from rsitax_tui.reports.wording import about, signed

_EFFECTS = {1: "more", -1: "less", 0: "cannot_tell"}
_SKILLS_NOTE = (
    "Listing is what a skill's name and description cost over all requests, whether or not it was opened. "
    "It is a part of carrying. Reading a skill is own work."
)
_PARTS_NOTE = (
    "Each row is the whole against a copy without that part, so it shows what the part adds to the rest. "
    "Two parts that say the same thing both look useless. Gains are in points of accuracy, and brackets hold "
    "95% intervals. The verdicts allow for trying many parts. "
    '"Cannot tell" does not mean that a part is useless.'
)


def skills_table(runs: Sequence[Run]) -> Table:
    rows = [
        [
            label * (len(runs) > 1),
            use.name,
            f"{len(use.opened)} of {len(use.given)}",
            f"{sum(task.solved for task in use.opened)}" * bool(use.opened),
            listing_cost(use),
            about(dollars(use.listing_usd), True) if use.listing_usd else "",
        ]
        for run, label in zip(runs, run_labels(runs), strict=True)
        if len(runs) == 1 or not run.spec.without
        for use in skill_uses(run)
    ]
    header = ("run", "skill", "opened in tasks>", "of them solved>", "listing>", "dollars>")
    return Table("Skills", header, rows, _SKILLS_NOTE, any(run.simulated for run in runs))


def listing_cost(use: SkillUse) -> str:
    return about(short_count(use.listing_tokens), True) if use.listed else "not listed"


def skill_records(run: Run) -> list[dict[str, Any]]:
    return [
        {
            "name": use.name,
            "tasks": len(use.given),
            "listed": use.listed,
            "opened": len(use.opened),
            "opened_in": [task.position for task in use.opened],
            "opens": use.opens,
            "listing_tokens": round(use.listing_tokens),
            "listing_usd": use.listing_usd and round(use.listing_usd, 10),
            "estimated": True,
        }
        for use in skill_uses(run)
    ]


def parts_table(study: Study) -> Table:
    runs, verdicts = study.runs, study.part_verdicts
    labels = dict(zip(runs, run_labels(runs), strict=True))
    wholes = {labels[verdict.pairs[0][0]] for verdict in verdicts}
    rows = []
    for verdict in verdicts:
        text = VerdictText(verdict, "", "")
        tested = bool(verdict.tasks and not verdict.caveats)
        carry = signed(verdict.extra.tokens.carry / max(verdict.tasks, 1), short_count, text.estimated)
        rows.append(
            [
                labels[verdict.pairs[0][0]] * (len(wholes) > 1),
                part_of(verdict),
                f"{verdict.solved}/{verdict.tasks}",
                f"{verdict.baseline_solved}/{verdict.tasks}",
                *((with_interval(verdict.gain), text.spend_change, carry) if tested else [UNDEFINED] * 3),
                part_answer(verdict),
            ]
        )
    header = ("of", "part", "with>", "without>", "gain>", "spend>", "carrying a task>", "verdict")
    return Table("What each part is worth", header, rows, _PARTS_NOTE, any(run.simulated for run in runs))


def part_of(verdict: Verdict) -> str:
    """What its runs have and its baselines lack."""
    return verdict.pairs[0][1].spec.without or ""


def part_effects(verdict: Verdict) -> dict[str, str]:
    """Whether the agent solves and spends more or less with the part."""
    saving = verdict.usd_saving or verdict.saving
    return {"solves": _EFFECTS[verdict.gain.sign], "spends": _EFFECTS[-saving.sign if saving else 0]}


def part_answer(verdict: Verdict) -> str:
    if verdict.caveats:
        return "Not comparable"
    effects = part_effects(verdict)
    solved = {"more": "helps", "less": "hurts"}.get(effects["solves"])
    spent = {"more": "costs more", "less": "saves"}.get(effects["spends"])
    if spent and not solved:
        return f"{spent}; accuracy unclear".capitalize()
    return ", ".join(filter(None, [solved, spent])).capitalize() or "Cannot tell"
