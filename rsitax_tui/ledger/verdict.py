"""Does a method pay? One verdict for each method and setting, pooled over seeds and paired by task."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.cost import Extra, extra_over, read_ahead
from rsitax_tui.ledger.evidence import Costs, Evidence, More, PairedTask, Payback
from rsitax_tui.ledger.inference import Basis, Estimate, distributions
from rsitax_tui.ledger.labels import variant_labels
from rsitax_tui.ledger.pairing import paired_tasks
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.retries import Rival, Try, Unit, retry_rival
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import keyed_tasks, spend_on
from rsitax_tui.ledger.steps import Tally

Finding: TypeAlias = Literal["better", "worse", "cannot_tell"]
Pair: TypeAlias = tuple[Run, Run]
"""A run and its baseline."""
_Baselines: TypeAlias = Callable[[Run], Sequence[Run]]

_FINDINGS: dict[int, Finding] = {1: "better", -1: "worse", 0: "cannot_tell"}
_UNKNOWN = Estimate(0, -1, 1, 1)


@dataclass(frozen=True)
class Verdict:
    """A claim about these tasks: what running both again, with other seeds, would show on average."""

    pairs: Sequence[Pair]
    tasks: int
    chains: int
    """Both are counted over all seeds."""
    solved: int
    baseline_solved: int
    extra: Extra
    caveats: Sequence[str]
    """What makes the runs not comparable."""
    wins: int = 0
    losses: int = 0
    basis: Basis = "tasks"
    gain: Estimate = _UNKNOWN
    more: More | None = None
    saving: Estimate | None = None
    usd_saving: Estimate | None = None
    payback: Payback | None = None
    usd_payback: Payback | None = None
    rival: Rival | None = None
    this_run: "Verdict | None" = None
    """With too few chains to speak for the method: the verdict on the states that they did reach."""

    @property
    def seeds(self) -> int:
        return len(self.pairs)

    @property
    def finding(self) -> Finding:
        return _FINDINGS[self.gain.sign]


def prepare_verdicts(run: Run) -> None:
    """Does the slow part of a first verdict on this run. The interface calls it in a thread."""
    distributions()
    read_ahead(run)


def verdicts(runs: Sequence[Run]) -> list[Verdict]:
    """Over the seeds that both a method and its baseline finished, in the order of the runs.

    After those, each later version of a person's files is judged against the first.
    """
    variants = dict(zip(runs, variant_labels(runs), strict=True))
    judged = [run for run in runs if not is_ablation(run, runs)]
    return [
        verdict
        for baselines in (_baselines, _first_versions)
        for verdict in _pooled(judged, variants, partial(baselines, among=judged, variants=variants))
    ]


def part_verdicts(runs: Sequence[Run]) -> list[Verdict]:
    """A person's whole files against each copy that lacks a part, so that a gain is that part's."""
    variants = dict(zip(runs, variant_labels(runs), strict=True))
    groups = _grouped(
        _finished(runs, variants), variants, lambda run: [o for o in runs if o.is_whole_of(run)]
    )
    return [verdict_of([(whole, rest) for rest, whole in pairs]) for pairs in groups]


def is_ablation(run: Run, among: Sequence[Run]) -> bool:
    return bool(run.method.whole_state) and any(other.is_whole_of(run) for other in among)


def _pooled(runs: Sequence[Run], variants: dict[Run, str], baselines: _Baselines) -> list[Verdict]:
    finished = _finished(runs, variants)
    groups = _grouped(finished, variants, baselines)
    return [verdict_of(pairs, _repeats(pairs[0][1], finished)) for pairs in groups]


def _finished(runs: Sequence[Run], variants: dict[Run, str]) -> list[Run]:
    return _distinct_repeats([run for run in runs if run.status == "finished"], variants)


def _grouped(finished: Sequence[Run], variants: dict[Run, str], baselines: _Baselines) -> list[list[Pair]]:
    groups: defaultdict[Hashable, list[Pair]] = defaultdict(list)
    for run in finished:
        pairs = groups[variants[run], _setting(run)]
        # A baseline that served twice would make one piece of luck count as two.
        taken = [baseline for _, baseline in pairs]
        if free := [other for other in baselines(run) if other in finished and other not in taken]:
            pairs.append((run, min(free, key=lambda other: _setting(other) != _setting(run))))
    return [pairs for pairs in groups.values() if pairs]


def verdict_of(pairs: Sequence[Pair], repeats: Sequence[Run] = ()) -> Verdict:
    """On the tasks that both runs of each pair have ended. `repeats` of the baseline give the rival."""
    tasks: list[PairedTask] = []
    costs: dict[Unit, tuple[list[float], list[float]]] = {"tokens": ([], []), "usd": ([], [])}
    extra = Extra()
    for seed, (run, baseline) in enumerate(pairs):
        paired, first_place = paired_tasks(run, baseline)
        tasks += (PairedTask(seed, a.chain, a.position, a.solved, b.solved) for a, b in paired)
        spends = []
        for side, each in enumerate((run, baseline)):
            own = [pair[side] for pair in paired]
            spends.append(spend_on(each, own, first_place))
            for unit, lists in costs.items():
                lists[side].extend(_task_costs(own, spends[side], unit))
        extra = extra.plus(extra_over(run, spends[0], baseline, spends[1], paired))

    counted = Verdict(
        pairs,
        tasks=len(tasks),
        chains=len({(task.seed, task.chain) for task in tasks}),
        solved=sum(task.solved for task in tasks),
        baseline_solved=sum(task.baseline_solved for task in tasks),
        extra=extra,
        caveats=list(dict.fromkeys(text for pair in pairs for text in caveats(pair))),
    )
    if not tasks:
        return counted
    counted = replace(counted, rival=_rival(counted, repeats or [baseline for _, baseline in pairs]))
    tokens, usd = Costs(*costs["tokens"]), Costs(*costs["usd"]) if extra.usd else None
    learns = any(_learns(run) for pair in pairs for run in pair)
    verdict = _judged(counted, Evidence(tasks, learns=learns), tokens, usd)
    if verdict.basis != "few_chains":
        return verdict
    return replace(verdict, this_run=_judged(counted, Evidence(tasks, learns=False), tokens, usd))


def _judged(counted: Verdict, evidence: Evidence, tokens: Costs, usd: Costs | None) -> Verdict:
    return replace(
        counted,
        wins=evidence.wins,
        losses=evidence.losses,
        basis=evidence.basis,
        gain=evidence.gain,
        more=evidence.more,
        saving=evidence.saving(tokens),
        payback=evidence.payback(tokens),
        usd_saving=evidence.saving(usd) if usd else None,
        usd_payback=evidence.payback(usd) if usd else None,
    )


def _learns(run: Run) -> bool:
    return bool(run.updates) and not run.spec.freeze


def _amount(spend: Spend, unit: Unit) -> float:
    return spend.usd if unit == "usd" else spend.tokens


def _task_costs(tasks: Sequence[Task], spend: Tally, unit: Unit) -> Iterator[float]:
    """The tax recurs, so each task bears an even share of its chain's."""
    lengths = Counter(task.chain for task in tasks)
    taxes: defaultdict[str | None, float] = defaultdict(float)
    works: defaultdict[int | None, float] = defaultdict(float)
    for step in spend.steps:
        if step.scored:
            works[step.started.position] += _amount(step.spend, unit)
        else:
            taxes[step.started.chain if step.started.chain in lengths else None] += _amount(step.spend, unit)
    for task in tasks:
        yield works[task.position] + taxes[task.chain] / lengths[task.chain] + taxes[None] / len(tasks)


def _rival(verdict: Verdict, repeats: Sequence[Run]) -> Rival | None:
    if len(repeats) < 2 or not all(run.is_plain for run in repeats):
        return None
    unit: Unit = "usd" if verdict.extra.usd and verdict.extra.usd.total else "tokens"
    extra = verdict.extra.usd if verdict.extra.usd and unit == "usd" else verdict.extra.tokens
    keyed = [keyed_tasks(run) for run in repeats]
    tasks = [
        [Try(each[key].solved, _amount(each[key].spend.total, unit)) for each in keyed]
        for key in keyed_tasks(verdict.pairs[0][0])
        if all(key in each and each[key].outcome for each in keyed)
    ]
    return retry_rival(tasks, extra.total / verdict.tasks, unit)


def _setting(run: Run) -> Hashable:
    tasks = frozenset(keyed_tasks(run))
    return (
        run.stream,
        run.backbone,
        run.agent_build,
        run.simulated,
        tasks,
        run.spec.max_turns,
        run.protocol,
        run.started.sandbox,
    )


def _seed(run: Run) -> Hashable:
    return run.spec.seed, run.spec.shuffle


def _distinct_repeats(runs: Sequence[Run], variants: dict[Run, str]) -> list[Run]:
    """A second run with the same seed is a repeat only if it could, and did, come out differently."""
    distinct: dict[Hashable, Run] = {}
    for run in runs:
        result = None if run.simulated else (run.spend.tokens, tuple(task.solved for task in run.tasks))
        distinct.setdefault((variants[run], _setting(run), _seed(run), result), run)
    return list(distinct.values())


def _baselines(run: Run, among: Sequence[Run], variants: dict[Run, str]) -> list[Run]:
    """A fork's parent; or else the runs with its seed of Static, or with no Static of the first method."""
    if parents := [other for other in among if run.fork and other.id == run.fork.parent]:
        return parents
    alike = [other for other in among if (other.stream, other.solver) == (run.stream, run.solver)]
    first = min(alike, key=lambda other: other.fork is not None)
    baselines = [other for other in alike if other.is_plain and not other.fork] or [
        other for other in alike if variants[other] == variants[first]
    ]
    return [] if run in baselines else [other for other in baselines if _seed(other) == _seed(run)]


def _first_versions(run: Run, among: Sequence[Run], variants: dict[Run, str]) -> list[Run]:
    """Two files that each beat Static, or each fail to, still have to be told apart."""
    versions = [
        other
        for other in among
        if other.method.name == "fixed" and not (other.is_oracle or other.fork) and other.solver == run.solver
        if other.stream == run.stream
    ]
    if run not in versions or variants[run] == variants[versions[0]]:
        return []
    first = (other for other in versions if variants[other] == variants[versions[0]])
    return [
        other
        for other in first
        if _seed(other) == _seed(run) and other not in _baselines(run, among, variants)
    ]


def _repeats(baseline: Run, among: Sequence[Run]) -> list[Run]:
    """Static on other seeds tells what a retry buys, even where the method did not run."""
    alike = (run for run in among if run.is_plain and not run.fork and _setting(run) == _setting(baseline))
    return list(alike) if baseline.is_plain else []
