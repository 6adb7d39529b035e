"""The columns of a verdict and of one seed's pair of runs, and the table of verdicts."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import get_args

from rsitax_tui.ledger.choice import Choice
from rsitax_tui.ledger.cost import Extra, Split
from rsitax_tui.ledger.evidence import Findings, Payback
from rsitax_tui.ledger.identity import repeat_of
from rsitax_tui.ledger.inference import Estimate
from rsitax_tui.ledger.labels import variant_labels
from rsitax_tui.ledger.pairing import Pairing, Quadrant, pair
from rsitax_tui.ledger.retries import Rival
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import Verdict
from rsitax_tui.ledger.work import CheckVerdict
from rsitax_tui.reports.columns import Column, Columns, Record, attributes
from rsitax_tui.reports.run_columns import RUN
from rsitax_tui.reports.tables import Table
from rsitax_tui.reports.verdicts import VerdictText, p_text, with_interval


def split_columns(prefix: str) -> Columns[Extra]:
    def parts(split: Split, digits: int | None) -> Record:
        return {part: round(getattr(split, part), digits) for part in ("tax", "carry", "work", "total")}

    return Columns[Extra](
        Column(f"{prefix}_tokens", value=lambda extra: parts(extra.tokens, None)),
        Column(f"{prefix}_usd", value=lambda extra: extra.usd and parts(extra.usd, 10)),
        Column(f"{prefix}_seconds", value=lambda extra: parts(extra.seconds, 3)),
    )


def _estimate(key: str) -> Columns[Estimate | None]:
    return Columns[Estimate | None](
        Column(key, value=lambda found: found and found.value),
        Column(f"{key}_interval", value=lambda found: found.interval if found and found.bounded else None),
    )


def _with_gain(found: Payback | Rival | None) -> Record | None:
    return asdict(found) | _estimate("gain").record(found.gain) if found else None


_CHOICE = Columns[Choice](*attributes("use", "tasks"))
_GAIN = Columns[Findings](
    *_estimate("gain").of(lambda found: found.gain),
    Column("p", value=lambda found: found.gain.p),
    *attributes("finding"),
)
_CHECK = Columns[CheckVerdict](
    *attributes("tasks", "passed", "baseline_passed", "basis"),
    *_GAIN.of(lambda check: check.findings),
    Column("this_run", value=lambda check: check.this_run and _GAIN.record(check.this_run)),
)
_JUDGEMENT = Columns[Verdict](
    *_GAIN.of(lambda verdict: verdict),
    Column("more", value=lambda verdict: verdict.more and asdict(verdict.more)),
    *_estimate("saving").of(lambda verdict: verdict.saving),
    *_estimate("usd_saving").of(lambda verdict: verdict.usd_saving),
    Column("payback", value=lambda verdict: _with_gain(verdict.payback)),
    Column("usd_payback", value=lambda verdict: _with_gain(verdict.usd_payback)),
)
_FIGURES = Columns[Verdict](
    Column("runs", value=lambda verdict: [run.id for run, _ in verdict.pairs]),
    Column("baseline_runs", value=lambda verdict: [baseline.id for _, baseline in verdict.pairs]),
    *attributes("seeds", "chains", "tasks", "solved", "baseline_solved", "distinct_tasks"),
    *attributes("wins", "losses", "basis", "arms", "finished"),
    *_JUDGEMENT,
    *split_columns("extra").of(lambda verdict: verdict.extra),
    Column("this_run", value=lambda verdict: verdict.this_run and _JUDGEMENT.record(verdict.this_run)),
    Column("choice", value=lambda verdict: verdict.choice and _CHOICE.record(verdict.choice)),
    Column("retries", value=lambda verdict: _with_gain(verdict.rival)),
    Column("comparable", value=lambda verdict: not verdict.caveats),
).headed(seeds="seeds>", tasks="tasks>")

VERDICT = Columns[VerdictText](
    Column("method", value=lambda text: text.runs[0].method.name),
    Column("baseline", value=lambda text: text.runs[1].method.name),
    Column("label", "method", lambda text: text.method),
    Column("baseline_label", "against", lambda text: text.baseline),
    Column("parameters", value=lambda text: text.runs[0].method.parameters),
    *RUN.choose("stream", "backbone", "agent", "simulated").of(lambda text: text.runs[0]),
    *attributes("estimated"),
    *_FIGURES.of(lambda text: text.verdict),
    Column("caveats", value=lambda text: [caveat.text for caveat in text.caveats]),
    Column("summary", "verdict", lambda text: text.summary, lambda text: text.answer),
    Column("checks", value=lambda text: {check.name: _CHECK.record(check) for check in text.checks}),
    Column("setting", "setting", format=lambda text: text.setting),
    Column("seen_gain", "gain>", format=lambda text: with_interval(text.seen.gain) if text.tested else ""),
    Column("seen_p", "p>", format=lambda text: p_text(text.seen.gain.p) if text.tested else ""),
    Column("spend", "spend>", format=lambda text: text.spend_change if text.tested else ""),
)


def by_variant(study: Study, verdicts: Sequence[Verdict]) -> list[VerdictText]:
    """Each with the labels that JSON and CSV give its runs."""
    labels = dict(zip(study.runs, variant_labels(study.runs), strict=True))
    return [VerdictText(verdict, *(labels[run] for run in verdict.pairs[0])) for verdict in verdicts]


def verdict_table(texts: Sequence[VerdictText]) -> Table:
    shown = VERDICT.choose(
        "label", "baseline_label", "setting", "seeds", "tasks", "seen_gain", "seen_p", "spend", "summary"
    )
    note = "Gains are in points of accuracy. Brackets hold 95% intervals."
    if any(text.verdict.arms > 1 for text in texts):
        note += " Each p is corrected for the number of comparisons in its race."
    return shown.table("Verdicts", texts, note, any(text.simulated for text in texts), long=True)


@dataclass(frozen=True)
class PairRow:
    """One run against its baseline."""

    run: Run
    baseline: Run
    label: str
    baseline_label: str
    race: Study
    """The runs of their seed alone, as if that had been the whole race."""

    @cached_property
    def pairing(self) -> Pairing:
        return pair(self.run, self.baseline)

    @cached_property
    def verdict(self) -> Verdict:
        return self.race.verdict_on(self.run, self.baseline)


def pair_rows(study: Study) -> list[PairRow]:
    labels, rows = dict(zip(study.runs, variant_labels(study.runs), strict=True)), []
    races: dict[frozenset[Hashable], Study] = {}
    for run, baseline in study.pairs:
        repeats = frozenset([repeat_of(run), repeat_of(baseline)])
        if repeats not in races:
            runs = [each for each in study.runs if repeat_of(each) in repeats]
            races[repeats] = Study(runs, baseline if study.has_chosen_baseline else None)
        rows.append(PairRow(run, baseline, labels[run], labels[baseline], races[repeats]))
    return rows


def _quadrant(name: Quadrant) -> Column[Pairing]:
    return Column(name, value=lambda pairing: len(pairing.tasks[name]) if pairing.tasks else 0)


_PAIRING = Columns[Pairing](
    *attributes("estimated"),
    Column("tasks", value=lambda pairing: pairing.score.tasks),
    Column("after", value=lambda pairing: pairing.since),
    *map(_quadrant, get_args(Quadrant)),
    *attributes("extra_solved", "accuracy_gain", "net_premium", "usd_premium"),
    *attributes("token_saving", "tokens_per_extra_task"),
)

PAIR = Columns[PairRow](
    Column("run", value=lambda row: row.run.id),
    Column("baseline", value=lambda row: row.baseline.id),
    Column("method", value=lambda row: row.run.method.name),
    Column("baseline_method", value=lambda row: row.baseline.method.name),
    Column("simulated", value=lambda row: row.run.simulated or row.baseline.simulated),
    *_PAIRING.of(lambda row: row.pairing),
    *_JUDGEMENT.of(lambda row: row.verdict),
    *_FIGURES.choose("this_run", "comparable").of(lambda row: row.verdict),
    Column("caveats", value=lambda row: list(row.pairing.caveats)),
    Column("label", "run", lambda row: row.label),
    Column("baseline_label", "against", lambda row: row.baseline_label),
)
