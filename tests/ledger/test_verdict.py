from itertools import count, permutations

import pytest

from rsitax_tui.core.chat import Price
from rsitax_tui.ledger.retries import Try, retry_rival
from rsitax_tui.ledger.verdict import verdict_of, verdicts
from tests.support.journals import write_scored


@pytest.fixture
def scored(tmp_path):
    numbers = count()
    return lambda outcomes, **options: write_scored(
        tmp_path / f"run-{next(numbers)}.rsitax", outcomes, **options
    )


def test_wins_that_no_seed_shows_alone_are_shown_by_four(scored):
    runs = [
        run
        for seed, wins in enumerate((3, 4, 2, 3))
        for run in (
            scored("1" * 8 + "0" * 8, seed=seed),
            scored(("1" * (8 + wins)).ljust(16, "0"), tax=10, seed=seed),
        )
    ]
    (verdict,) = verdicts(runs)

    assert (verdict.seeds, verdict.tasks, verdict.wins, verdict.losses) == (4, 64, 12, 0)
    assert (verdict.finding, verdict.basis, verdict.gain.value) == ("better", "chains", 12 / 64)
    assert (verdict.more, verdict.this_run) == (None, None)
    assert (verdict.extra.tokens.tax, verdict.extra.tokens.total, verdict.extra.usd) == (120, 120, None)
    assert verdict.payback.outcome == "pays"
    assert {verdict_of([pair]).finding for pair in verdict.pairs} == {"cannot_tell"}


def test_only_seeds_that_both_finished_are_pooled(scored):
    static = [scored("1111", seed=0), scored("1100", seed=1), scored("10", chains=(4,), seed=2)]
    srn = [scored("1100", tax=10, seed=1), scored("1111", tax=10, seed=2), scored("1111", tax=10, seed=3)]
    (verdict,) = verdicts([*srn, *static])
    assert (verdict.pairs, verdict.gain.value) == ([(srn[0], static[1])], 0)


@pytest.mark.parametrize(("simulated", "second", "seeds"), [(True, 101, 1), (False, 100, 1), (False, 101, 2)])
def test_the_same_seed_again_counts_only_where_luck_could_differ(scored, simulated, second, seeds):
    runs = [
        scored("1100", tokens=tokens, tax=tax, simulated=simulated)
        for tokens in (100, second)
        for tax in (0, 10)
    ]
    assert [verdict.seeds for verdict in verdicts(runs)] == [seeds]


def test_each_variant_and_setting_has_its_own_verdict(scored):
    runs = [
        scored("1100", stream=stream, **options)
        for stream in ("one", "two")
        for options in ({}, {"tax": 10}, {"tax": 10, "relief": True})
    ]
    assert [verdict.pairs for verdict in verdicts(runs)] == [
        [(runs[n], runs[n // 3 * 3])] for n in (1, 2, 4, 5)
    ]


def test_one_chain_speaks_for_its_own_states_and_a_file_for_itself(scored):
    static, outcomes = scored("1" * 8 + "0" * 24), "1" * 15 + "0" * 17
    learned = verdict_of([(scored(outcomes, tax=1), static)])
    fixed = verdict_of([(scored(outcomes, method="Fixed"), static)])

    assert (fixed.basis, fixed.finding, fixed.gain.p, fixed.this_run) == ("tasks", "better", 2 / 2**7, None)
    assert (learned.basis, learned.finding, learned.this_run.gain) == (
        "few_chains",
        "cannot_tell",
        fixed.gain,
    )
    assert learned.more.seeds >= 2


def test_a_lucky_task_is_no_payback(scored):
    verdict = verdict_of([(scored("1" * 9 + "0" * 7, tax=1), scored("1" * 8 + "0" * 8))])
    assert verdict.payback.per_solved < verdict.payback.baseline_per_solved
    assert verdict.payback.outcome == verdict.this_run.payback.outcome == "cannot_tell"
    assert verdict.payback.more.tasks > 100


def test_a_tax_that_recurs_is_not_outgrown(scored):
    verdict = verdict_of([(scored("1110" * 12, tax=1200), scored("1100" * 12))])
    assert verdict.this_run.finding == "better"
    assert verdict.payback.outcome == "does_not_pay"
    assert verdict.saving.low < verdict.saving.value == pytest.approx(-11 * 1200 / 4800)


def test_anything_solved_is_set_against_a_baseline_that_solves_nothing(scored):
    price = Price(input=1, output=5)
    verdict = verdict_of([(scored("0" * 4 + "1" * 20, tax=50, price=price), scored("0" * 24, price=price))])
    payback = verdict.usd_payback
    assert (payback.outcome, payback.baseline_per_solved, payback.after) == ("pays", None, 5)
    assert payback.per_solved == pytest.approx(verdict.pairs[0][0].usd / 20)


@pytest.mark.parametrize("outcomes", ["", "1", "10"])
def test_a_race_that_has_barely_begun_claims_nothing(scored, outcomes):
    verdict = verdict_of([(scored(outcomes, tax=10, chains=(8,)), scored("00000000"))])
    assert (verdict.tasks, verdict.finding, verdict.extra.tokens.total) == (len(outcomes), "cannot_tell", 0)
    assert verdict.payback is None or verdict.payback.outcome == "cannot_tell"


def test_the_rival_spends_the_same_extra_on_retrying_failed_tasks(scored):
    static = [scored("11001100", seed=0), scored("10101010", seed=1)]
    (verdict,) = verdicts([*static, scored("11101100", tax=200, seed=0)])
    # Retrying every failure costs 400 and rescues two tasks, so 200 buys one of the eight.
    assert (verdict.rival.gain.value, verdict.rival.repeats, verdict.rival.exhausted) == (1 / 8, 2, False)
    assert verdicts([static[0], verdict.pairs[0][0]])[0].rival is None


def test_the_rival_is_the_mean_over_every_order_of_the_repeats():
    tasks = [[Try(False, 5), Try(True, 2), Try(False, 9)], [Try(True, 1), Try(True, 3), Try(False, 4)]]
    second_tries = [order[1] for tries in tasks for order in permutations(tries) if not order[0].solved]
    solved, cost = (sum(column) / 12 for column in zip(*second_tries, strict=True))

    assert retry_rival(tasks, cost, "tokens").gain.value == pytest.approx(solved)
    everything = retry_rival(tasks, 100, "tokens")
    assert (everything.gain.value, everything.exhausted) == (pytest.approx(1 - 3 / 6), True)
