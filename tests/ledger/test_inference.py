import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, special, stats

from rsitax_tui.ledger.evidence import Evidence, PairedTask, shared_tests
from rsitax_tui.ledger.inference import (
    CHAINS_LEVEL,
    Groups,
    fewest_chains,
    holm,
    paired_gain,
    sign_flip_test,
    sign_test,
    spread_of,
    watched_gain,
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
    assert (spread.mean, spread.sd) == (3, pytest.approx(stats.tstd([1, 2, 6])))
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


def evidence_of(differences, tasks, chains, **options):
    rows = enumerate(zip(differences, tasks, chains, strict=True))
    paired = [PairedTask(task, chain, n, d > 0, d < 0) for n, (d, task, chain) in rows]
    return Evidence(paired, {}, **options)


@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.parametrize(("tasks", "chains", "arms"), [(24, 1, 1), (24, 1, 6), (8, 1, 1), (24, 6, 2)])
def test_an_interval_holds_zero_exactly_when_the_test_cannot_tell(tasks, chains, arms, watched):
    for wins, losses in itertools.product(range(21), range(5)):
        differences = [1] * wins + [0] * (24 - wins - losses) + [-1] * losses
        groups = ([n % count for n in range(24)] for count in (tasks, chains))
        evidence = evidence_of(differences, *groups, learns=chains > 1, watched=watched)
        gain = evidence.findings(shared_tests([evidence], arms)[0], arms).gain
        assert (gain.low <= 0 <= gain.high) == (gain.sign == 0)
        assert gain.low <= gain.value == (wins - losses) / 24 <= gain.high
        assert gain.p >= sign_test(wins, losses)


def test_groups_are_judged_by_students_t_on_their_means():
    chains = [[1] * wins + [0] * (10 - wins) for wins in (9, 0, 1, 8)]
    expected = stats.ttest_1samp(np.mean(chains, axis=1), 0)
    gain = Groups([n // 10 for n in range(40)]).mean(np.ravel(chains).tolist(), watched=False)
    assert (gain.p, *gain.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_a_watched_mean_is_judged_by_the_likelihood_ratio_of_its_t_statistic():
    values = np.random.default_rng(0).normal(0.9, 1, 30)
    t, found = stats.ttest_1samp(values, 0).statistic, Groups(range(30)).mean(values.tolist(), watched=True)
    # With a standard normal prior on the effect, t is Student's t stretched by the root of 1 + n.
    evidence = stats.t.pdf(t, 29, scale=np.sqrt(31)) / stats.t.pdf(t, 29)
    assert found.p == pytest.approx(5 / evidence)
    at_the_edge = Groups(range(30)).mean((values - found.low).tolist(), watched=True)
    assert at_the_edge.p == pytest.approx(0.05)


def test_a_watched_gain_takes_more_wins_than_a_final_one():
    assert [watched_gain([1] * wins).sign for wins in (6, 12, 13)] == [0, 0, 1]
    assert watched_gain([-1] * 13).sign == -1


def test_very_many_repeated_tasks_are_judged_by_the_normal_curve():
    differences = [2] * 60 + [1] * 40 + [-2] * 38 + [-1] * 12
    assert sign_flip_test([*differences, 1]) == pytest.approx(sign_flip_test(differences), rel=0.25)


def test_holm_raises_the_smallest_p_value_most():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(
    ("chains", "basis"),
    [("abcd" * 10, "few_chains"), ("a" * 36 + "bcde", "few_chains"), ("abcde" * 8, "chains")],
)
def test_a_method_needs_five_chains_of_like_length(chains, basis):
    assert evidence_of([1] * 40, range(40), chains, learns=True).basis(arms=1) == basis


@pytest.mark.parametrize("arms", [1, 2, 3, 6, 12])
@pytest.mark.parametrize("chains", range(5, 13))
def test_methods_that_win_or_lose_whole_chains_by_a_coin_hold_the_level_of_their_race(chains, arms):
    def is_claimed(lucky):
        differences = [1] * 10 * lucky + [-1] * 10 * (chains - lucky)
        tasks = range(len(differences))
        evidence = evidence_of(differences, tasks, [task // 10 for task in tasks], learns=True)
        gain = evidence.findings(shared_tests([evidence], arms)[0], arms).gain
        return evidence.basis(arms) == "chains" and gain.sign != 0

    chance = sum(stats.binom.pmf(lucky, chains, 0.5) for lucky in range(chains + 1) if is_claimed(lucky))
    assert arms * chance <= CHAINS_LEVEL
    assert is_claimed(chains) == (chains >= fewest_chains(arms))


def test_the_statistics_load_without_scipy():
    check = "import sys, rsitax_tui.ledger.verdict; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
