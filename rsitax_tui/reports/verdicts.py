"""A verdict in words. Every report and screen that gives one takes it from here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from rsitax_tui.core.figures import UNDEFINED, counted, dollars, percent, short_count
from rsitax_tui.core.text import one_line
from rsitax_tui.journal.events import Changes
from rsitax_tui.ledger.caveats import SIMULATED, Caveat, pooled_caveats
from rsitax_tui.ledger.cost import Extra, Split
from rsitax_tui.ledger.evidence import Payback
from rsitax_tui.ledger.inference import Estimate, fewest_chains
from rsitax_tui.ledger.labels import run_labels, setting_labels, variant_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import Verdict
from rsitax_tui.ledger.work import CheckVerdict, check_verdicts, paired_changes
from rsitax_tui.reports.wording import about, signed

Tone: TypeAlias = Literal["good", "bad", "unsure"]

COST_NOTE = "Tax pays for updating the state, and carrying for sending it along with the agent's requests."
_TONES: dict[str, Tone] = {"pays": "good", "does_not_pay": "bad"}
_MOST_WARNINGS = 3
_CLOSE_CALL = (
    "Neither gained a clear lead, so this is just the one ahead, and may be little better than a coin toss."
)
_HOW_OFTEN_WRONG = (
    "Such a choice is wrong about 1 time in 30 if the true gap is 10 points and 1 in 7 if it is 5, "
    "and between equals it is a coin toss."
)
_RESTS_ON_COST = (
    "This lead rests on cost, so it is wrong far more often if rare rollouts cost many times the usual."
)


@dataclass(frozen=True)
class CostRow:
    """One part of the whole cost."""

    name: str
    tokens: str
    dollars: str
    """Empty where the model is free, or its price unknown."""


def cost_rows(extra: Extra, estimated: bool, *, difference: bool) -> list[CostRow]:
    """Without a baseline to take a `difference` from, carrying and the rest of the work are estimates."""

    def written(part: str, name: str) -> CostRow:
        rough = estimated or (not difference and part in ("carry", "work") and extra.tokens.carry)

        def amount(value: float, write: Callable[[float], str]) -> str:
            if difference or value < 0:
                return signed(value, write, rough and value)
            return about(write(value), rough and value)

        usd = amount(getattr(extra.usd, part), dollars) if extra.usd and extra.usd != Split() else ""
        return CostRow(name, amount(getattr(extra.tokens, part), short_count), usd)

    names = {"tax": "tax", "carry": "carrying", "work": "rest of the work", "total": "total"}
    return [written(part, name) for part, name in names.items()]


def with_interval(estimate: Estimate, unit: str = "") -> str:
    """In hundredths: +31 (+17 to +45)."""
    value = f"{_hundredths(estimate.value)}{unit}"
    return f"{value} ({_interval(estimate)})" if estimate.bounded else value


def _hundredths(fraction: float) -> str:
    return signed(
        fraction, lambda size: f"{size * 100:,.0f}" if size >= 0.0095 or not size else f"{size * 100:.1f}"
    )


def _interval(estimate: Estimate) -> str:
    return f"{_hundredths(estimate.low)} to {_hundredths(estimate.high)}"


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


@dataclass(frozen=True)
class VerdictText:
    verdict: Verdict
    method: str
    baseline: str
    setting: str = ""
    """Named only where a report has several."""

    @property
    def title(self) -> str:
        seeds = counted(self.verdict.seeds, "seed") if self.verdict.seeds > 1 else ""
        return " · ".join(filter(None, [f"{self.method} against {self.baseline}", self.setting, seeds]))

    @property
    def runs(self) -> list[Run]:
        return [run for pair in self.verdict.pairs for run in pair]

    @property
    def estimated(self) -> bool:
        return self.verdict.estimated

    @property
    def simulated(self) -> bool:
        return any(run.simulated for run in self.runs)

    @property
    def tested(self) -> bool:
        return bool(self.verdict.tasks and not self.verdict.caveats)

    @property
    def sentences(self) -> list[str]:
        """All that follows the answer."""
        return [*self.lines, *self.work, *self.warnings]

    @property
    def summary(self) -> str:
        """All of it in one paragraph, which can stand alone."""
        simulated = [SIMULATED.text] if self.simulated else []
        return " ".join([f"{self.answer}.", *self.sentences, *simulated])

    @property
    def seen(self) -> Verdict:
        return self.verdict.seen

    @property
    def tone(self) -> Tone:
        return "unsure" if self.verdict.caveats else _TONES.get(_outcome(self.seen), "unsure")

    @property
    def answer(self) -> str:
        """A few words on which arm to use, if the race was for that, and otherwise on whether it pays."""
        if self.verdict.caveats:
            return "Not comparable"
        if not self.verdict.tasks:
            return "No tasks to compare yet"
        if self.verdict.until_decided:
            return f"Use {self._chosen} (a choice, not proof)" if self._chosen else "No choice yet"
        return self._whether_it_pays

    @property
    def _chosen(self) -> str | None:
        use = self.verdict.choice and self.verdict.choice.use
        return self.method if use == "method" else self.baseline if use else None

    @property
    def _whether_it_pays(self) -> str:
        """Whether a solved task became cheaper, with everything counted."""
        scope, finding = self._scope, self.seen.finding
        if self.tone == "unsure":
            known = {"better": "More accurate", "worse": "Less accurate"}.get(finding)
            return f"{known}{scope}, but cannot tell yet if it pays" if known else "Cannot tell yet"
        # Someone who needs the tasks solved must not read a saving as all good, nor a cost as all bad.
        if self.tone == "good":
            answer = f"Paid off{scope}" if scope else "Pays"
            return f"{answer}, but less accurate" if finding == "worse" else answer
        answer = f"Did not pay off{scope}" if scope else "Does not pay"
        return f"{answer}, but more accurate" if finding == "better" else answer

    @property
    def _scope(self) -> str:
        if not self.verdict.finished:
            return " so far"
        if self.verdict.this_run:
            return " in this run" if self.verdict.seeds == 1 else " in these runs"
        return ""

    @property
    def lines(self) -> list[str]:
        """What follows the answer: the gain, the cost and, with a choice, how far to trust it."""
        if not self.verdict.tasks:
            return []
        if self.verdict.until_decided and self.tested:
            stopped = " Stopping at a lead tends to overstate a gap." if self._chosen else ""
            lines = [self._cost, self._standing, self._gain + stopped]
        elif self._chosen and self.tone == "unsure":
            lines = [
                self._gain,
                self._cost,
                f"As a choice and not proof, use {self._chosen}. {self._standing}",
            ]
        else:
            lines = [self._gain, self._cost]
        return [one_line(line) for line in lines if line]

    @property
    def _gain(self) -> str:
        seen = self.seen
        distinct = f" ({seen.distinct_tasks:,} different tasks)" if seen.distinct_tasks < seen.tasks else ""
        # A choice may open with the baseline's name.
        subject = f"{self.method} solved" if self.verdict.until_decided else "Solved"
        solved = f"{subject} {seen.solved:,} of {seen.tasks:,}{distinct} against {seen.baseline_solved:,}"
        if self.verdict.caveats:
            return f"{solved}."
        gain = f"{_hundredths(seen.gain.value)} points" if seen.gain.value else "no gain"
        luck = ", maybe luck" if seen.gain.value and not seen.gain.sign else ""
        return f"{solved}: {gain} (95% interval {_interval(seen.gain)}){luck}."

    @property
    def _cost(self) -> str:
        """In dollars where the price is known, since whether it pays is then judged in them."""
        if not (payback := _payback(self.seen)):
            return ""
        priced, extra = self.seen.usd_payback is not None, self.verdict.extra

        def amount(cost: float) -> str:
            return about(dollars(cost) if priced else f"{short_count(cost)} tokens", self.estimated)

        if self.verdict.watched:
            # A share of the whole spend would seem to contradict the runs, which have gone on since.
            per_task = (extra.usd if priced and extra.usd else extra.tokens).total / self.verdict.tasks
            change = (
                f"{amount(abs(per_task))} {'more' if per_task > 0 else 'less'}" if per_task else "the same"
            )
            line = f"A task cost {change}" + (f" with {self.method}" if self.verdict.until_decided else "")
        else:
            in_dollars = f"{self._spent(self.seen.usd_saving, 'dollars')} and " if priced else ""
            line = f"Spent {in_dollars}{self._spent(self.seen.saving, 'tokens')}"
        if later := self.verdict.later_tax:
            return f"{short_count(later)} tokens of tax are not counted yet. {line}."
        if self.verdict.until_decided or payback.per_solved is None or payback.baseline_per_solved is None:
            return f"{line}."
        ours, theirs = amount(payback.per_solved), amount(payback.baseline_per_solved)
        return f"{line}. A solved task cost {ours} against {theirs.removesuffix(' tokens')}."

    def _spent(self, saving: Estimate | None, unit: str) -> str:
        """Such as "28% more tokens"."""
        if not (saving and saving.value):
            return f"as many {unit}"
        share = about(percent(abs(saving.value)), self.estimated)
        return f"{share} {'fewer' if saving.value > 0 else 'more'} {unit}"

    @property
    def _standing(self) -> str:
        """How often its choice is wrong, or how far off a choice is."""
        choice = self.verdict.choice
        if not choice or (choice.use and not choice.is_clear):
            return _CLOSE_CALL
        if choice.use:
            return f"{_HOW_OFTEN_WRONG} {_RESTS_ON_COST}" if choice.rests_on_cost else _HOW_OFTEN_WRONG
        leader = self.method if choice.lead > 0 else self.baseline
        lead = f"{leader} leads by {abs(choice.lead):.1f} solved tasks" if choice.lead else "Neither leads"
        ran_out = " The tasks ran out, so it takes a longer stream." if self.verdict.finished else ""
        return f"{lead} once cost is counted, and a choice needs a lead of {choice.needed:.1f}.{ran_out}"

    @cached_property
    def checks(self) -> list[CheckVerdict]:
        return check_verdicts(self.verdict)

    @cached_property
    def work(self) -> list[str]:
        """The verdict on each of the user's checks, and how large the changes were."""
        lines = [self._on_check(check) for check in self.checks] if self.tested else []
        if sizes := self.tested and paired_changes(self.verdict):
            lines.append(f"The median change was {_size(sizes[0])}, against {_size(sizes[1])}.")
        return lines

    def _on_check(self, check: CheckVerdict) -> str:
        if not check.tasks:
            return (
                f"Check {check.name}: no task counts. Both runs must have the same command, "
                "and it must pass before the agent begins."
            )
        seen = check.this_run or check.findings
        answer = {"better": "passes more often", "worse": "passes less often"}.get(seen.finding)
        scope = self._scope or (" in these runs" if check.this_run else "")
        return (
            f"Check {check.name}: {answer + scope if answer else 'cannot tell yet'}. {self.method} passed it "
            f"in {check.passed:,} of {counted(check.tasks, 'task')} and {self.baseline} in "
            f"{check.baseline_passed:,}: {_hundredths(seen.gain.value)} points "
            f"(95% interval {_interval(seen.gain)})."
        )

    @cached_property
    def caveats(self) -> list[Caveat]:
        labelled = list(zip([self.method, self.baseline] * self.verdict.seeds, self.runs, strict=True))
        differences = [Caveat(text, serious=True) for text in self.verdict.caveats]
        return list(dict.fromkeys([*differences, *pooled_caveats(labelled)]))

    @property
    def warnings(self) -> list[str]:
        """The caveats that could overturn it. Each screen and page says by itself that it is simulated."""
        serious = (caveat for caveat in self.caveats if caveat.serious and caveat != SIMULATED)
        return [one_line(caveat.text) for caveat in serious][:_MOST_WARNINGS]

    @property
    def advice(self) -> list[str]:
        """What would tell more. It waits behind a key, and JSON has its figures."""
        verdict, payback, advice = self.verdict, _payback(self.verdict), []
        if not self.tested or verdict.watched:
            return []
        if verdict.this_run:
            race = " in a race of this size" if verdict.arms > 1 else ""
            advice.append(f"A claim about the method needs {fewest_chains(verdict.arms)} chains{race}.")
        if payback and payback.more:
            needs = ((payback.more.seeds, "more seed"), (payback.more.new_tasks, "new task"))
            more = " and ".join(counted(count, noun) for count, noun in needs if count)
            advice.append(f"About {more} should tell whether it pays in general.")
        return advice

    @property
    def spend_change(self) -> str:
        """The whole spend against the baseline's, with its interval: +28% (+20 to +37) in tokens."""
        saving = self.seen.usd_saving or self.seen.saving
        if saving is None:
            return UNDEFINED
        change = Estimate(-saving.value, -saving.high, -saving.low, saving.p)
        unit = "dollars" if self.seen.usd_saving else "tokens"
        return about(f"{with_interval(change, '%')} in {unit}", self.estimated)

    @property
    def costs(self) -> list[CostRow]:
        return cost_rows(self.verdict.extra, self.estimated, difference=True)


def _size(changes: Changes) -> str:
    return f"+{changes.added:,} −{changes.removed:,} lines in {counted(changes.files, 'file')}"


def _payback(verdict: Verdict) -> Payback | None:
    return verdict.usd_payback or verdict.payback


def _outcome(verdict: Verdict) -> str:
    return payback.outcome if (payback := _payback(verdict)) else "cannot_tell"


def verdict_texts(study: Study) -> list[VerdictText]:
    """One for each arm. An oracle is a yardstick, not something to decide on, so it comes last."""
    texts = in_words(study, study.verdicts)
    return sorted(texts, key=lambda text: text.runs[0].is_oracle)


def in_words(study: Study, verdicts: Sequence[Verdict]) -> list[VerdictText]:
    """Each with the names that tell its runs from the others of the study."""
    runs = study.runs
    labels = dict(zip(runs, run_labels(runs), strict=True))
    variants = dict(zip(runs, variant_labels(runs), strict=True))
    settings = dict(zip(runs, setting_labels(runs), strict=True))
    several = len(set(settings.values())) > 1
    texts = []
    for verdict in verdicts:
        run, baseline = verdict.pairs[0]
        names = labels if verdict.seeds == 1 else variants
        setting = settings[run] if several and verdict.seeds > 1 else ""
        texts.append(VerdictText(verdict, names[run], names[baseline], setting))
    return texts


def left_out_notes(study: Study) -> list[str]:
    labels = dict(zip(study.runs, run_labels(study.runs), strict=True))
    by_reason: dict[str, list[str]] = {}
    for run, reason in study.left_out.items():
        by_reason.setdefault(reason, []).append(labels[run])
    if study.unsent_parts:
        by_reason["no request to the model held them"] = study.unsent_parts
    return [f"In no verdict, because {reason}: {', '.join(names)}." for reason, names in by_reason.items()]
