"""What Compare shows: one comparison, or one for each setting of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.ledger.comparison import Comparison, Lane, baseline_for, compare, fields_of
from rsitax_tui.ledger.run import Run


@dataclass(frozen=True)
class Seat:
    """A lane in its comparison."""

    comparison: Comparison
    lane: Lane

    @property
    def key(self) -> object:
        return self.lane.run.path if self.lane.run else (self.comparison.title, self.lane.label)

    @property
    def rivals(self) -> Sequence[Lane]:
        """The lanes that share a frontier with this one, itself included."""
        lanes = self.comparison.lanes
        fields = fields_of([lane.run for lane in lanes if lane.run])
        field = next((field for field in fields if self.lane.run in field), None)
        return [lane for lane in lanes if field is None or lane.run in field]

    def baseline(self, chosen: str | None) -> Lane:
        """The lane with the label that the user chose; or else a fork's parent, or the plainest method."""
        lanes, run = self.comparison.lanes, self.lane.run
        usual = baseline_for(run, [lane.run for lane in lanes if lane.run]) if run else None
        fitting = [lane for lane in lanes if lane.label == chosen]
        fitting += [lane for lane in lanes if usual and lane.run is usual and usual is not run]
        return fitting[0] if fitting else lanes[self.comparison.baseline]


def racing(comparison: Comparison) -> bool:
    return any(lane.run and lane.run.active for lane in comparison.lanes)


class Sections:
    """Compares again only the settings whose runs have changed."""

    def __init__(self) -> None:
        self._known: dict[tuple[tuple[Run, int], ...], Comparison] = {}

    def of(self, runs: Sequence[Run]) -> list[Comparison]:
        groups = {tuple((run, run.revision) for run in group): group for group in _by_setting(runs)}
        self._known = {key: self._known.get(key) or compare(group) for key, group in groups.items()}
        return list(self._known.values())


def _by_setting(runs: Sequence[Run]) -> Sequence[Sequence[Run]]:
    """Runs that are alone in their setting were marked to compare settings, so they stay together."""
    fields = fields_of(runs)
    return fields if sum(len(field) > 1 for field in fields) > 1 else [runs]
