"""The agents' work beside its grade: how often it passed the user's checks, and how large it was."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median_low

from rsitax_tui.journal.events import Changes
from rsitax_tui.ledger.evidence import Basis, Evidence, Findings, PairedTask, shared_tests, withheld
from rsitax_tui.ledger.inference import untested
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.verdict import Verdict, paired_sides


@dataclass(frozen=True)
class CheckVerdict:
    """Whether a method's work passes one check more often than its baseline's."""

    name: str
    tasks: int
    """Those where it counts in both runs of a pair, over all seeds."""
    passed: int
    baseline_passed: int
    basis: Basis
    findings: Findings
    this_run: Findings | None = None
    """With too few chains to speak for the method: what holds for the states that they did reach."""


def check_verdicts(verdict: Verdict) -> list[CheckVerdict]:
    """A passed check is judged as a solved task is. All the checks of a race share a 5% of their own."""
    runs = [run for pair in verdict.pairs for run in pair]
    names = dict.fromkeys(name for run in runs for name in run.spec.checks)
    counted = {name: list(_paired(verdict, name)) for name in names}
    learns = any(run.updates and not run.spec.freeze for run in runs)
    evidence = {
        name: Evidence(tasks, {}, learns=learns, watched=verdict.watched)
        for name, tasks in counted.items()
        if tasks
    }
    shares = verdict.arms * len(evidence)
    tests = dict(zip(evidence, shared_tests(list(evidence.values()), shares), strict=True))

    verdicts = []
    for name, tasks in counted.items():
        basis: Basis = "tasks"
        findings, this_run = Findings(gain=untested(0)), None
        if tasks:
            basis, findings = evidence[name].basis(shares), evidence[name].findings(tests[name], shares)
            if verdict.caveats or basis == "few_chains":
                this_run = None if verdict.caveats else findings
                findings = evidence[name].findings(withheld(tests[name]), shares)
        passed = sum(task.solved for task in tasks), sum(task.baseline_solved for task in tasks)
        verdicts.append(CheckVerdict(name, len(tasks), *passed, basis, findings, this_run))
    return verdicts


def _paired(verdict: Verdict, name: str) -> Iterator[PairedTask]:
    for repeat, (run, baseline), paired, _ in paired_sides(verdict.pairs, verdict.part):
        # Two commands under one name are two checks.
        if run.spec.checks.get(name) == baseline.spec.checks.get(name):
            for ours, theirs in paired:
                one, other = passed_check(ours, name), passed_check(theirs, name)
                if one is not None and other is not None:
                    yield PairedTask(
                        (ours.name, ours.digest), (repeat, ours.chain), ours.position, one, other
                    )


def passed_check(task: Task, name: str) -> bool | None:
    result = task.outcome.checks.get(name) if task.outcome else None
    return result.passed if result else None


def typical_changes(tasks: Iterable[Task]) -> Changes | None:
    """The median of each count, since one generated file would outweigh all the rest of a mean."""
    measured = [task.outcome.changes for task in tasks if task.outcome and task.outcome.changes]
    if not measured:
        return None
    return Changes(
        files=median_low(each.files for each in measured),
        added=median_low(each.added for each in measured),
        removed=median_low(each.removed for each in measured),
    )


def paired_changes(verdict: Verdict) -> tuple[Changes, Changes] | None:
    """A method's typical change and its baseline's, on the tasks where both were measured."""
    pairs = [
        tasks
        for _, _, paired, _ in paired_sides(verdict.pairs, verdict.part)
        for tasks in paired
        if all(task.outcome and task.outcome.changes for task in tasks)
    ]
    ours, theirs = (typical_changes(tasks[side] for tasks in pairs) for side in (0, 1))
    return (ours, theirs) if ours and theirs else None
