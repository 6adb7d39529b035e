"""The paper's formulas, on plain numbers. Rates and shares are fractions; None means undefined."""

from collections.abc import Sequence
from statistics import fmean


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def mean_gain(accuracies: Sequence[float], reference: Sequence[float]) -> float | None:
    """Accuracy gained over the reference, with each setting weighing the same."""
    gains = [ours - theirs for ours, theirs in zip(accuracies, reference, strict=True)]
    return fmean(gains) if gains else None


def mean_saving(totals: Sequence[float], reference: Sequence[float]) -> float | None:
    """The mean of each setting's own saving, so that an expensive setting does not outweigh the others."""
    if not reference or not all(reference):
        return None
    return fmean(1 - ours / theirs for ours, theirs in zip(totals, reference, strict=True))


def frontier(points: Sequence[tuple[float, float]]) -> set[tuple[float, float]]:
    """Of (accuracy, tokens) pairs, those that no other equals or betters in both."""
    return {
        point
        for point in points
        if not any(other != point and other[0] >= point[0] and other[1] <= point[1] for other in points)
    }
