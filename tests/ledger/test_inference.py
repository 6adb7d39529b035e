import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, special, stats

from rsitax_tui.ledger.inference import (
    Chains,
    paired_gain,
    sign_flip_test,
    sign_test,
    spread_of,
    wilson_interval,
)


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


@pytest.mark.parametrize(("wins", "losses", "tasks"), [(12, 0, 64), (9, 1, 24), (3, 30, 105), (24, 0, 24)])
def test_the_gains_interval_ends_where_the_score_test_rejects(wins, losses, tasks):
    gain = paired_gain(wins, losses, tasks)

    def score(true_gain):
        def unlikelihood(loss):
            chances = [loss + true_gain, loss, 1 - 2 * loss - true_gain]
            return -special.xlogy([wins, losses, tasks - wins - losses], chances).sum()

        bounds = max(0, -true_gain), (1 - true_gain) / 2
        loss = optimize.minimize_scalar(unlikelihood, bounds=bounds, options={"xatol": 1e-10}).x
        return (wins - losses - tasks * true_gain) / np.sqrt(tasks * (2 * loss + true_gain - true_gain**2))

    assert score(gain.low) == pytest.approx(1.96, abs=1e-3)
    assert gain.high == 1 if wins == tasks else score(gain.high) == pytest.approx(-1.96, abs=1e-3)


def test_an_interval_holds_zero_exactly_when_the_test_cannot_tell():
    for wins, losses in itertools.product(range(13), repeat=2):
        by_task = paired_gain(wins, losses, 24)
        values = [1] * wins + [0] * (24 - wins - losses) + [-1] * losses
        widened = [
            Chains([n % count for n in range(24)]).widened(by_task, values, 0.1) for count in (1, 2, 4)
        ]
        for gain in (by_task, *widened):
            assert (gain.low <= 0 <= gain.high) == (gain.sign == 0)
            assert gain.low <= by_task.low <= by_task.value <= by_task.high <= gain.high


def test_chains_that_differ_are_judged_by_students_t_on_their_means():
    chains = [[1] * wins + [0] * (10 - wins) for wins in (9, 0, 1, 8)]
    values, expected = np.ravel(chains).tolist(), stats.ttest_1samp(np.mean(chains, axis=1), 0)
    gain = Chains([n // 10 for n in range(40)]).widened(paired_gain(18, 0, 40), values, 0.1)
    assert (gain.p, *gain.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_one_long_chain_and_two_short_ones_are_still_few():
    assert Chains("a" * 40 + "bc").basis == "few_chains"
    assert Chains("abc" * 14).basis == "chains"


def test_the_statistics_load_without_scipy():
    check = "import sys, rsitax_tui.ledger.verdict; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
