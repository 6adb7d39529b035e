"""Does a method pay? The verdicts on the arms of one race, each pooled over its seeds and paired by task."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from rsitax_tui.core.halves import has_part
from rsitax_tui.core.place import Place
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.choice import Choice, Round, choice_between, mean_round, rounds_of
from rsitax_tui.ledger.cost import Extra, extra_over, read_ahead
from rsitax_tui.ledger.evidence import Basis, Costs, Evidence, Findings, PairedTask, shared_tests, withheld
from rsitax_tui.ledger.fair_spend import Prices, shared_prices, spend_on
from rsitax_tui.ledger.inference import Estimate, distributions
from rsitax_tui.ledger.pairing import paired_tasks
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.retries import Rival, Try, Unit, retry_rival
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import keyed_tasks
from rsitax_tui.ledger.steps import Tally

Pair: TypeAlias = tuple[Run, Run]
"""A run and its baseline."""

_UNKNOWN = Estimate(0, -1, 1, 1)
_UNITS: tuple[Unit, ...] = ("tokens", "usd")


class Contest(NamedTuple):
    """One arm against its baseline."""

    pairs: Sequence[Pair]
    """One for each repeat."""
    baseline_repeats: Sequence[Run] = ()
    """They tell what a retry buys, even on seeds where the method did not run."""
    part: str | None = None
    """With the halves of an ablation: on each task, the run that had this part is set against the other."""


@dataclass(frozen=True, kw_only=True)
class Verdict(Findings):
    """What running both again, on tasks like these, would show on average."""

    pairs: Sequence[Pair]
    part: str | None = None
    """As in its Contest."""
    tasks: int
    chains: int
    """Both are counted over all seeds."""
    distinct_tasks: int
    solved: int
    baseline_solved: int
    wins: int
    losses: int
    extra: Extra
    uncounted_from: Sequence[Place] = ()
    """For each pair, the first place in the method's run whose spend is not in `extra`."""
    estimated: bool
    finished: bool
    caveats: Sequence[str]
    """What makes the runs not comparable. Nothing is then claimed."""
    arms: int = 1
    """How many verdicts share its 5%."""
    basis: Basis = "tasks"
    rival: Rival | None = None
    choice: Choice | None = None
    """None where a run learns, since its early tasks say little about its later ones."""
    this_run: "Verdict | None" = None
    """With too few chains to speak for the method: the verdict on the states that they did reach."""

    @property
    def seeds(self) -> int:
        return len(self.pairs)

    @property
    def later_tax(self) -> int:
        """Tokens of tax that the method has paid since these tasks, which count with the later ones.

        It is read from the runs, since a screen keeps a verdict for as long as no task ends.
        """
        return Tally(
            step
            for (run, _), start in zip(self.pairs, self.uncounted_from, strict=False)
            for step in run.spend.steps
            if step.place >= start and not step.abandoned
        ).tax.tokens

    @property
    def until_decided(self) -> bool:
        return any(run.spec.until_decided for pair in self.pairs for run in pair)

    @property
    def watched(self) -> bool:
        """It is judged by stricter tests, which allow for looking again and again, and stopping at a lead."""
        return self.until_decided or not self.finished

    @property
    def seen(self) -> "Verdict":
        """What the runs themselves show. A few chains speak for their own states, not for the method."""
        return self.this_run or self


def prepare_verdicts(run: Run) -> None:
    """Does the slow part of a first verdict on this run. The interface calls it in a thread."""
    distributions()
    read_ahead(run)
    spend_on(run, [task for task in run.tasks if task.outcome], shared_prices([run]))


def judge(race: Sequence[Contest], shares: int = 0) -> list[Verdict]:
    """The verdict on each contest. They share one 5%, with others that are not given if `shares` is more."""
    measured = [_measured(contest) for contest in race]
    comparable = [(counted, evidence) for counted, evidence in measured if not counted.caveats]
    arms = max(len(comparable), shares, 1)
    tested = [evidence for _, evidence in comparable if evidence]
    shared = dict(zip(tested, shared_tests(tested, arms), strict=True))

    verdicts = []
    for counted, evidence in measured:
        verdict = replace(counted, arms=arms, basis=evidence.basis(arms) if evidence else "tasks")
        if evidence and evidence not in shared:
            verdict = replace(verdict, **vars(evidence.findings(withheld(evidence.tests(arms)), arms)))
        elif evidence:
            verdict = replace(verdict, **vars(evidence.findings(shared[evidence], arms)))
            if verdict.basis == "few_chains":
                of_method = evidence.findings(withheld(shared[evidence]), arms)
                this_run = replace(verdict, basis="tasks")
                verdict = replace(verdict, **vars(of_method), this_run=this_run)
        verdicts.append(verdict)
    return verdicts


def verdict_of(pairs: Sequence[Pair], shares: int = 0) -> Verdict:
    """On one arm alone. For an arm of a race, ask its `Study`."""
    return judge([Contest(pairs)], shares)[0]


def _measured(contest: Contest) -> tuple[Verdict, Evidence | None]:
    """Its counts, on the tasks that both runs of each pair have ended, and the evidence if there are any."""
    runs = [run for pair in contest.pairs for run in pair]
    prices = shared_prices(runs)
    tasks: list[PairedTask] = []
    costs: dict[Unit, tuple[list[float], list[float]]] = {unit: ([], []) for unit in _UNITS}
    extra, estimated, learns = Extra(), False, any(map(_learns, runs))
    uncounted_from = []
    for repeat, (run, baseline), paired, first_place in paired_sides(contest.pairs, contest.part):
        for ours, theirs in paired:
            task, chain = (ours.name, ours.digest), (repeat, ours.chain)
            tasks.append(PairedTask(task, chain, ours.position, ours.solved, theirs.solved))
        spends = []
        for side, each in enumerate((run, baseline)):
            own = [pair[side] for pair in paired]
            spends.append(spend_on(each, own, prices, first_place))
            for unit, lists in costs.items():
                lists[side].extend(_task_costs(own, spends[side], unit))
        extra = extra.plus(extra_over(run, spends[0], baseline, spends[1], paired))
        uncounted_from.append(max((step.place.next for step in spends[0].steps), default=first_place))
        estimated = estimated or any(spend.estimated for spend in spends)

    counted = Verdict(
        pairs=contest.pairs,
        part=contest.part,
        tasks=len(tasks),
        chains=len({task.chain for task in tasks}),
        distinct_tasks=len({task.task for task in tasks}),
        solved=sum(task.solved for task in tasks),
        baseline_solved=sum(task.baseline_solved for task in tasks),
        wins=sum(task.solved > task.baseline_solved for task in tasks),
        losses=sum(task.solved < task.baseline_solved for task in tasks),
        extra=extra,
        uncounted_from=uncounted_from,
        estimated=estimated,
        finished=all(run.status == "finished" for run in runs),
        caveats=list(dict.fromkeys(text for pair in contest.pairs for text in caveats(pair))),
        gain=_UNKNOWN,
    )
    if not (learns or contest.part):
        choice = _choice(contest.pairs, prices)
        counted = replace(counted, choice=replace(choice, use=None) if counted.caveats else choice)
    if not tasks:
        return counted, None
    known = {unit: Costs(*lists) for unit, lists in costs.items() if unit == "tokens" or extra.usd}
    evidence = Evidence(tasks, known, learns=learns, watched=counted.watched)
    return replace(counted, rival=_rival(counted, contest.baseline_repeats, prices)), evidence


def paired_sides(
    pairs: Sequence[Pair], part: str | None
) -> Iterator[tuple[int, Pair, list[tuple[Task, Task]], Place]]:
    """Each repeat's number, its runs, and their `paired_tasks`. For a part, the two runs take both sides."""
    for repeat, (run, baseline) in enumerate(pairs):
        if part is None:
            yield repeat, (run, baseline), *paired_tasks(run, baseline)
            continue
        for holder, other in ((run, baseline), (baseline, run)):
            paired, first_place = paired_tasks(holder, other)
            half, seed = holder.spec.without or "", holder.spec.seed
            held = [pair for pair in paired if has_part(half, seed, pair[0].name, part)]
            yield repeat, (holder, other), held, first_place


def _choice(pairs: Sequence[Pair], prices: Prices) -> Choice:
    repeats: defaultdict[Hashable, list[Round]] = defaultdict(list)
    for run, baseline in pairs:
        paired = paired_tasks(run, baseline)[0]
        for (task, _), results in zip(paired, rounds_of(run, baseline, paired, prices), strict=True):
            repeats[task.name, task.digest].append(results)
    return choice_between(*pairs[0], list(map(mean_round, repeats.values())))


def _learns(run: Run) -> bool:
    return bool(run.updates) and not run.spec.freeze


def _amount(spend: Spend, unit: Unit) -> float:
    return spend.usd if unit == "usd" else spend.tokens


def _work_by_position(spend: Tally, unit: Unit) -> dict[int | None, float]:
    return {step.started.position: _amount(step.spend, unit) for step in spend.steps if step.scored}


def _task_costs(tasks: Sequence[Task], spend: Tally, unit: Unit) -> Iterator[float]:
    """The tax recurs, so each task bears an even share of its chain's."""
    lengths = Counter(task.chain for task in tasks)
    works = _work_by_position(spend, unit)
    taxes: defaultdict[str | None, float] = defaultdict(float)
    for step in spend.steps:
        if not step.scored:
            taxes[step.started.chain if step.started.chain in lengths else None] += _amount(step.spend, unit)
    for task in tasks:
        yield works[task.position] + taxes[task.chain] / lengths[task.chain] + taxes[None] / len(tasks)


def _rival(verdict: Verdict, repeats: Sequence[Run], prices: Prices) -> Rival | None:
    if len(repeats) < 2 or not all(run.is_plain for run in repeats):
        return None
    unit: Unit = "usd" if verdict.extra.usd and verdict.extra.usd.total else "tokens"
    extra = verdict.extra.usd if verdict.extra.usd and unit == "usd" else verdict.extra.tokens
    tries = []
    for run in repeats:
        scored = {key: task for key, task in keyed_tasks(run).items() if task.outcome and not task.aborted}
        works = _work_by_position(spend_on(run, list(scored.values()), prices), unit)
        tries.append({key: Try(task.solved, works[task.position]) for key, task in scored.items()})
    keys = [key for key in keyed_tasks(verdict.pairs[0][0]) if all(key in each for each in tries)]
    return retry_rival([[each[key] for each in tries] for key in keys], extra.total / verdict.tasks, unit)
