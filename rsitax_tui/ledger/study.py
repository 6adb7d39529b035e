"""Which runs belong together. Verdicts, lanes, standings, ablations and means are all views of a Study.

An *arm* is one variant of a method in one setting, and its runs are its repeats. A *race* is the arms
that ran under the same conditions, and its verdicts share one 5%.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

from rsitax_tui.core.halves import HALVES
from rsitax_tui.core.method_names import BUILT_IN
from rsitax_tui.ledger.caveats import differences
from rsitax_tui.ledger.identity import conditions_of, option_values, repeat_of, setting_of, variants_of
from rsitax_tui.ledger.reach import unsent_parts
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.verdict import Contest, Pair, Verdict, judge, verdict_of

_Item = TypeVar("_Item")

_COUNTED_ONCE = "another run of the same method and seed has the same results"
_NO_PARTNER = "no run of the other arm with the same seed and setting is left to pair with"


class _Race(NamedTuple):
    conditions: Hashable
    of_parts: bool


class Study:
    """Some runs as they stand now. With a `baseline`, all the others are set against that run's arm."""

    def __init__(self, runs: Sequence[Run], baseline: Run | None = None) -> None:
        self.runs, self._chosen = runs, baseline
        self._variant = dict(zip(runs, variants_of(runs), strict=True))
        self._conditions = {run: conditions_of(run) for run in runs}
        self._repeat = {run: repeat_of(run) for run in runs}
        self._judged: dict[_Race, list[Verdict]] = {}
        self._against: dict[Hashable, Study] = {}

    @property
    def has_chosen_baseline(self) -> bool:
        return self._chosen is not None

    @cached_property
    def arms(self) -> list[list[Run]]:
        return _grouped(self._counted, lambda run: (self._variant[run], setting_of(run)))

    @cached_property
    def groups(self) -> list[list[Run]]:
        """Runs that are scored on the same tasks and share a frontier. In a grid, each seed is a group."""
        grid = _grouped(self.runs, lambda run: (self._conditions[run], self._repeat[run]))
        if sum(len(group) > 1 for group in grid) > 1:
            return grid
        return _grouped(self.runs, lambda run: (run.stream, run.simulated))

    @property
    def verdicts(self) -> list[Verdict]:
        """Each arm against its baseline, and each later version of a person's files against the first."""
        return [verdict for race in self._races if not race.of_parts for verdict in self._verdicts_in(race)]

    @property
    def part_verdicts(self) -> list[Verdict]:
        """A person's files with each part against the same without it, so that a gain is that part's."""
        return [verdict for race in self._races if race.of_parts for verdict in self._verdicts_in(race)]

    @property
    def unsent_parts(self) -> list[str]:
        """Those of an ablation that never reached the model. They get no verdict, and no share of the 5%."""
        return list(dict.fromkeys(part for pairs in self._halves for part in unsent_parts([*chain(*pairs)])))

    @property
    def pairs(self) -> list[Pair]:
        """Each run that is not its own baseline, with that baseline."""
        pairs = [(run, self.baseline_of(run)) for run in self.runs if not run.is_half]
        return [(run, baseline) for run, baseline in pairs if baseline is not run]

    @property
    def left_out(self) -> dict[Run, str]:
        """The runs that are in no verdict, where there are verdicts, and why."""
        contests = [contest for race in self._races.values() for contest in race]
        matches = [*(contest.pairs for contest in contests), *self._halves]
        judged = {run for pairs in matches for pair in pairs for run in pair}
        counted = set(self._counted)
        return {
            run: _NO_PARTNER if run in counted else _COUNTED_ONCE
            for run in self.runs
            if run not in judged and (contests or run not in counted)
        }

    def baseline_of(self, run: Run) -> Run:
        """A fork's parent, the whole that it lacks a part of, or the plainest method. It may be `run`."""
        return self._partners.get(run) or self._closest_first(run, self._baselines(run, self.runs))[0]

    def verdict_on(self, run: Run, baseline: Run) -> Verdict:
        """The verdict that holds this pair, whether or not `baseline` is the usual one."""
        pair = run, baseline
        if verdict := self._holding(pair):
            return verdict
        variant = self._variant[baseline]
        if variant not in self._against:
            self._against[variant] = Study(self.runs, baseline)
        rivals = {
            self._variant[each] for each in self.runs if self._conditions[each] == self._conditions[run]
        }
        return self._against[variant]._holding(pair) or verdict_of([pair], len(rivals) - 1)

    def _holding(self, pair: Pair) -> Verdict | None:
        for race, contests in self._races.items():
            for number, contest in enumerate(contests):
                if pair in contest.pairs and not contest.part:
                    return self._verdicts_in(race)[number]
        return None

    def _verdicts_in(self, race: _Race) -> list[Verdict]:
        if race not in self._judged:
            contests = self._races[race]
            # A part is asked about both accuracy and cost, and all those answers share the one level.
            self._judged[race] = judge(contests, 2 * len(contests) if race.of_parts else 0)
        return self._judged[race]

    @cached_property
    def _counted(self) -> list[Run]:
        """A second run with the same seed is a repeat only if it could, and did, come out differently."""
        distinct: dict[Hashable, Run] = {}
        for copies in _grouped(_furthest_first(self.runs), lambda run: run.id):
            run = copies[0]
            results = None if run.simulated else _results(run)
            distinct.setdefault((self._variant[run], setting_of(run), self._repeat[run], results), run)
        kept = set(distinct.values())
        return [run for run in dict.fromkeys(self.runs) if run in kept]

    @cached_property
    def _matches(self) -> list[list[Pair]]:
        """For each arm that has a baseline, its runs with theirs."""
        matches = []
        for arm in self.arms:
            baselines = self._baselines(arm[0], self._counted)
            if arm[0] not in baselines and not arm[0].is_half:
                pairs = self._paired(arm, lambda run: self._baselines(run, self._counted))
                # With no fit baseline it meets the closest, and its verdict says how the two differ.
                pairs = pairs or [(arm[0], self._closest_first(arm[0], baselines)[0])]
                matches += _grouped(pairs, lambda pair: pair[1].is_plain or self._variant[pair[1]])
        return matches

    @cached_property
    def _halves(self) -> list[list[Pair]]:
        """For each ablation, its two runs in each repeat."""

        def other_halves(run: Run) -> list[Run]:
            alike = (each for each in self._counted if each.started.state.digest == run.started.state.digest)
            return [each for each in alike if each.spec.without == HALVES[1]]

        firsts = (arm for arm in self.arms if arm[0].spec.without == HALVES[0])
        return list(filter(None, (self._paired(arm, other_halves) for arm in firsts)))

    @cached_property
    def _partners(self) -> dict[Run, Run]:
        return {run: baseline for pairs in self._matches for run, baseline in pairs}

    @cached_property
    def _races(self) -> dict[_Race, list[Contest]]:
        races: defaultdict[_Race, list[Contest]] = defaultdict(list)
        versions = (self._paired(arm, self._first_versions) for arm in self.arms)
        for pairs in [*self._matches, *filter(None, versions)]:
            run, baseline = pairs[0]
            if baseline.is_whole_of(run) and not (self._chosen or run.spec.until_decided):
                contest = Contest([(whole, rest) for rest, whole in pairs])
                races[_Race(self._conditions[run], of_parts=True)].append(contest)
            else:
                repeats = next(arm for arm in self.arms if baseline in arm)
                contest = Contest(pairs, [each for each in repeats if each.status == "finished"])
                races[_Race(self._conditions[run], of_parts=False)].append(contest)
        for pairs in self._halves:
            run, unsent = pairs[0][0], unsent_parts([*chain(*pairs)])
            contests = [Contest(pairs, part=part) for part in run.method.dealt_parts if part not in unsent]
            races[_Race(self._conditions[run], of_parts=True)] += contests
        return dict(races)

    def _paired(self, arm: Sequence[Run], baselines: Callable[[Run], Sequence[Run]]) -> list[Pair]:
        """A baseline serves an arm only once, or one piece of luck would count as two."""
        partners: dict[Run, Run] = {}
        for run in _furthest_first(arm):
            free = [
                other
                for other in _furthest_first(baselines(run))
                if self._repeat[other] == self._repeat[run] and other not in (run, *partners.values())
                if self._conditions[other] == self._conditions[run] and not differences([run, other])
            ]
            if free:
                partners[run] = self._closest_first(run, free)[0]
        return [(run, partners[run]) for run in arm if run in partners]

    def _baselines(self, run: Run, among: Sequence[Run]) -> list[Run]:
        """The runs of the method that `run` is set against. A run of that very method is among them."""
        if self._chosen:
            return [other for other in among if self._variant[other] == self._variant[self._chosen]]
        if run.method.whole_state and (wholes := [other for other in among if other.is_whole_of(run)]):
            return wholes
        if parents := [other for other in among if run.fork and other.id == run.fork.parent]:
            return parents

        def rank(other: Run) -> tuple[bool, ...]:
            elsewhere = self._conditions[other] != self._conditions[run]
            is_standard = other.is_plain and other.method.name in BUILT_IN
            lacks_a_part = bool(other.spec.without)
            return lacks_a_part, other.fork is not None, not other.is_plain, not is_standard, elsewhere

        alike = [other for other in among if (other.stream, other.solver) == (run.stream, run.solver)]
        if all(self._variant[other] == self._variant[run] for other in alike):
            alike = list(among)
        first = min(alike, key=rank)
        if first.is_plain and not first.fork:
            # No option changes a method that learns nothing, so all its runs will do.
            return [other for other in alike if other.method.name == first.method.name and not other.fork]
        return [other for other in alike if self._variant[other] == self._variant[first]]

    def _first_versions(self, run: Run) -> list[Run]:
        """Two files that each beat Static, or each fail to, still have to be told apart."""
        if self._chosen or not self._is_version(run):
            return []
        conditions = self._conditions[run]
        versions = [
            each for each in self._counted if self._conditions[each] == conditions and self._is_version(each)
        ]
        first = self._variant[versions[0]]
        if first in (self._variant[run], self._variant[self.baseline_of(run)]):
            return []
        return [other for other in versions if self._variant[other] == first]

    def _is_version(self, run: Run) -> bool:
        is_own = run.method.own_files and not (run.is_oracle or run.fork or run.is_half)
        return is_own and not self.baseline_of(run).is_whole_of(run)

    def _closest_first(self, run: Run, others: Sequence[Run]) -> list[Run]:
        ours = option_values(run, "variant").items()

        def distance(other: Run) -> tuple[int, ...]:
            return (
                self._conditions[other] != self._conditions[run],
                self._repeat[other] != self._repeat[run],
                # Only its own rival went on just as far as it did.
                run.spec.until_decided and other.spec.name != run.spec.name,
                other.status != "finished",
                len(other.tasks) != len(run.tasks),
                len(ours - option_values(other, "variant").items()),
            )

        return sorted(others, key=distance)


def _grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups: defaultdict[Hashable, list[_Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _furthest_first(runs: Iterable[Run]) -> list[Run]:
    """Then the oldest, so that the order in which runs are named does not decide which are paired."""
    return sorted(runs, key=lambda run: (run.status != "finished", -run.done, run.started_at, run.id))


def _results(run: Run) -> Hashable:
    return tuple((task.outcome.solved, task.outcome.answered_tokens) for task in run.tasks if task.outcome)
