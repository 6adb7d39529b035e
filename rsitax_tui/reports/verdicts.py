"""A verdict in words. Every report and screen that gives one takes it from here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from rsitax_tui.core.figures import UNDEFINED, counted, dollars, duration, percent, short_count
from rsitax_tui.core.text import one_line
from rsitax_tui.journal.events import Changes
from rsitax_tui.ledger.caveats import Caveat, pooled_caveats
from rsitax_tui.ledger.cost import Extra
from rsitax_tui.ledger.evidence import More, Payback
from rsitax_tui.ledger.inference import Estimate, fewest_chains
from rsitax_tui.ledger.labels import run_labels, setting_labels, variant_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import Verdict
from rsitax_tui.ledger.work import CheckVerdict, check_verdicts, paired_changes
from rsitax_tui.reports.wording import about, signed

Tone: TypeAlias = Literal["good", "bad", "unsure"]

COST_NOTE = (
    "Tax pays for updating the state, and carrying for sending it along with the agent's requests. "
    "Own work is the rest. Time adds up the steps, as if none ran side by side."
)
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
    """Empty where a price is unknown."""
    time: str


def cost_rows(extra: Extra, estimated: bool, *, difference: bool) -> list[CostRow]:
    """Without a baseline to take a `difference` from, carrying and own work are estimates."""

    def written(part: str, name: str) -> CostRow:
        rough = estimated or (not difference and part in ("carry", "work") and extra.tokens.carry)

        def amount(value: float, write: Callable[[float], str]) -> str:
            if difference or value < 0:
                return signed(value, write, rough and value)
            return about(write(value), rough and value)

        usd = amount(getattr(extra.usd, part), dollars) if extra.usd else ""
        seconds = getattr(extra.seconds, part)
        time = signed(seconds, duration) if difference or seconds < 0 else duration(seconds)
        return CostRow(name, amount(getattr(extra.tokens, part), short_count), usd, time)

    names = {"tax": "tax", "carry": "carrying", "work": "own work", "total": "total"}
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
        return [self.reasons, *self.work, *self.warnings, *self.details]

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
    def reasons(self) -> str:
        """A sentence on the tasks solved, one on the cost, and one if they do not speak for the method."""
        if self.verdict.until_decided and self.tested:
            return f"{self.cost_per_task} {self.standing} {self._figures}"
        if self.verdict.this_run and (self.seen.gain.sign or self.tone != "unsure"):
            needed = fewest_chains(self.verdict.arms)
            race = " in a race of this size" if self.verdict.arms > 1 else ""
            return f"{self._figures} A claim about the method needs {needed} chains{race}."
        return self._figures

    @property
    def cost_per_task(self) -> str:
        extra, tasks = self.verdict.extra, self.verdict.tasks
        priced = extra.usd if extra.usd and extra.usd.total else None
        amount = (priced or extra.tokens).total / tasks
        if not amount:
            return f"A task cost the same with {self.method}."
        size = about(dollars(abs(amount)) if priced else f"{short_count(abs(amount))} tokens", self.estimated)
        return f"A task cost {size} {'more' if amount > 0 else 'less'} with {self.method}."

    @property
    def standing(self) -> str:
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

    @property
    def _figures(self) -> str:
        seen = self.seen
        if not seen.tasks:
            return "No task has ended in both runs."
        solved = f"{self.method} solved {seen.solved:,} of {counted(seen.tasks, 'task')}"
        if seen.distinct_tasks < seen.tasks:
            solved += f" ({seen.distinct_tasks:,} different ones)"
        solved += f" and {self.baseline} {seen.baseline_solved:,}"
        if not self.verdict.caveats:
            gain = f"{_hundredths(seen.gain.value)} points" + (
                "" if seen.gain.sign else ", which could be luck"
            )
            solved += f": {gain if seen.gain.value else 'no gain'} (95% interval {_interval(seen.gain)})"
        if not (payback := _payback(seen)):
            return f"{solved}."
        spent = f"It spent {self.extra_spend} in all"
        if payback.per_solved is None or payback.baseline_per_solved is None:
            return f"{solved}. {spent}."
        write = short_count if seen.usd_payback is None else dollars
        ours, theirs = (
            about(write(cost), self.estimated) for cost in (payback.per_solved, payback.baseline_per_solved)
        )
        unit = " tokens" if seen.usd_payback is None else ""
        return f"{solved}. {spent}, and a solved task cost {ours}{unit} against {theirs}."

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
        """The caveats that could overturn it."""
        return [one_line(caveat.text) for caveat in self.caveats if caveat.serious][:_MOST_WARNINGS]

    @property
    def details(self) -> list[str]:
        """How far it can be trusted, what would tell more, and what else the money would have bought."""
        return list(self._details()) if self.tested else []

    def _details(self) -> Iterator[str]:
        verdict, payback = self.verdict, _payback(self.verdict)
        if verdict.until_decided:
            yield (
                "A race that stops at a lead tends to overstate it, so stricter tests judge whether "
                f"{self.method} pays: {self._whether_it_pays.lower()}."
            )
            return
        if self._chosen and self.tone == "unsure":
            yield f"As a choice and not proof, use {self._chosen}. {self.standing}"
        if not self.verdict.finished:
            yield "Until the runs finish, the tests are stricter, so that it is safe to look at any time."
        if verdict.arms > 1:
            yield f"It allows for the {verdict.arms} comparisons of this race."
        if payback and payback.more and self.verdict.finished:
            scope = " in general" if verdict.this_run else ""
            yield f"About {self._more(payback.more)} should tell whether it pays{scope}."
            if verdict.more and self._more(verdict.more) != self._more(payback.more):
                size, more = f"{verdict.more.effect * 100:.0f}", self._more(verdict.more)
                yield f"A true difference of {size} points should show after about {more}."
        if rival := verdict.rival:
            yield (
                f"The same extra spend on retrying {self.baseline}'s failed tasks would gain "
                f"{'at least ' if rival.exhausted else ''}{with_interval(rival.gain, ' points')}."
            )

    def _more(self, more: More) -> str:
        needs = ((more.seeds, "more seed"), (more.new_tasks, "new task"))
        return " and ".join(counted(count, noun) for count, noun in needs if count)

    @property
    def extra_spend(self) -> str:
        """Such as "28% more"."""
        saving = self.seen.usd_saving or self.seen.saving
        if saving is None:
            return UNDEFINED
        if not saving.value:
            return "the same"
        return about(percent(abs(saving.value)), self.estimated) + (" less" if saving.value > 0 else " more")

    @property
    def spend_change(self) -> str:
        """The whole spend against the baseline's, with its interval: +28% (+20 to +37)."""
        saving = self.seen.usd_saving or self.seen.saving
        if saving is None:
            return UNDEFINED
        change = Estimate(-saving.value, -saving.high, -saving.low, saving.p)
        return about(with_interval(change, "%"), self.estimated)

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
