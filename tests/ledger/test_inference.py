import numpy as np
import pytest
from scipy import stats

from rsitax_tui.ledger.inference import sign_flip_test, sign_test, spread_of, wilson_interval


@pytest.mark.parametrize(
    ("solved", "tasks"), [(0, 1), (1, 1), (0, 16), (16, 16), (27, 48), (70, 89), (3, 5000)]
)
def test_intervals_agree_with_scipy(solved, tasks):
    expected = stats.binomtest(solved, tasks).proportion_ci(method="wilson")
    assert wilson_interval(solved, tasks) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(("wins", "losses"), [(8, 3), (3, 8), (1, 0), (6, 0), (5, 5), (40, 22), (2600, 2400)])
def test_the_paired_test_agrees_with_scipy(wins, losses):
    assert sign_test(wins, losses) == pytest.approx(stats.binomtest(wins, wins + losses).pvalue, rel=1e-9)


@pytest.mark.parametrize(
    "differences",
    [(2, 1, 0, 3, -1, 1, 2), (4, 1), (1, 2, 3, 4, 5, 6, 7), (-3, -3, 3, -3), (2, -2), (5, -1, -1, 0)],
)
def test_the_test_by_chain_agrees_with_scipy(differences):
    expected = stats.permutation_test((differences,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert sign_flip_test(differences) == pytest.approx(expected.pvalue)


def test_no_evidence_gives_no_claim():
    assert (sign_test(0, 0), sign_flip_test([0, 0]), wilson_interval(0, 0)) == (1, 1, None)


def test_spread_is_the_sample_deviation():
    spread = spread_of([1, 2, None, 6])
    assert (spread.mean, spread.sd, spread.repeats) == (3, pytest.approx(stats.tstd([1, 2, 6])), 3)
    assert spread_of([4]).sd is None
