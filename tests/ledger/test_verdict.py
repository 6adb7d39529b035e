from itertools import count, permutations

import pytest

from rsitax_tui.core.chat import Price
from rsitax_tui.ledger.comparison import compare, standing_of
from rsitax_tui.ledger.labels import variant_labels
from rsitax_tui.ledger.retries import Try, retry_rival
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import verdict_of
from tests.support.journals import write_scored


@pytest.fixture
def scored(tmp_path):
    numbers = count()
    return lambda outcomes, **options: write_scored(
        tmp_path / f"run-{next(numbers)}.rsitax", outcomes, **options
    )


def test_wins_that_no_seed_shows_alone_are_shown_by_five(scored):
    def srn(seed):
        return "1" * 8 + ("0" * 4 * seed + "1" * (4 + seed % 2)).ljust(24, "0")

    runs = [
        run
        for seed in range(5)
        for run in (scored("1" * 8 + "0" * 24, seed=seed), scored(srn(seed), tax=10, seed=seed))
    ]
    (verdict,) = Study(runs).verdicts

    assert (verdict.seeds, verdict.tasks, verdict.wins, verdict.losses) == (5, 160, 22, 0)
    assert (verdict.finding, verdict.basis, verdict.gain.value) == ("better", "chains", 22 / 160)
    assert (verdict.more, verdict.this_run) == (None, None)
    assert (verdict.extra.tokens.tax, verdict.extra.tokens.total, verdict.extra.usd) == (350, 350, None)
    assert {verdict_of([pair]).finding for pair in verdict.pairs} == {"cannot_tell"}


@pytest.mark.parametrize(
    ("arms", "chains", "finding"),
    [(1, 4, "cannot_tell"), (1, 5, "better"), (6, 5, "cannot_tell"), (6, 7, "cannot_tell"), (6, 8, "better")],
)
def test_chains_that_agree_speak_for_a_method_if_they_are_enough_for_its_race(scored, arms, chains, finding):
    shape = {"chains": (12,) * chains}
    static = "100010001000" * chains
    each_chain = ["100011111111", "100011101111", "100011111011", "100011111111", "100010101111"] * 2
    learned = "".join(each_chain[:chains])
    others = [scored(static, tax=10, method=f"Other{number}", **shape) for number in range(arms - 1)]
    study = Study([scored(static, **shape), scored(learned, tax=10, **shape), *others])
    verdict = study.verdicts[0]
    assert (verdict.arms, verdict.finding, verdict.seen.finding) == (arms, finding, "better")
    assert (verdict.payback.outcome == "pays") == (finding == "better")


def test_one_task_that_is_fixed_on_every_seed_is_one_piece_of_evidence(scored):
    runs = [
        run for seed in range(8) for run in (scored("00", seed=seed), scored("10", method="Fixed", seed=seed))
    ]
    (verdict,) = Study(runs).verdicts
    assert (verdict.wins, verdict.distinct_tasks, verdict.gain.p) == (8, 2, 1)
    assert verdict.more.seeds is None, "it takes new tasks"


def test_the_arms_of_a_race_share_one_level_in_every_view(scored):
    static = scored("000000")
    lucky, *others = (
        scored(marks, method="Fixed", state=f"{n}.md") for n, marks in enumerate(["1" * 6, *["0" * 6] * 2])
    )
    assert Study([static, lucky]).verdicts[0].finding == "better"

    study = Study([static, lucky, *others])
    # Three files against Static, and the later two against the first.
    assert [(each.arms, each.finding) for each in study.verdicts] == [(5, "cannot_tell")] * 5
    assert study.verdict_on(lucky, static).gain.p == 5 * 2 / 2**6
    assert study.verdict_on(lucky, others[0]).finding == "cannot_tell"
    assert standing_of(compare(study.runs)).beaten() == []


def test_a_lead_is_certain_only_over_those_that_it_beats_beyond_luck(scored):
    solved = {"Best": 20, "Close": 14, "Far": 4}
    runs = [
        scored(("1" * n).ljust(20, "0"), method="Fixed", state=f"{name}.md") for name, n in solved.items()
    ]
    beaten = standing_of(compare([scored("0" * 20), *runs])).beaten()
    assert [lane.label for lane in beaten] == ["Fixed from Far.md", "Static"]


def test_an_unfinished_race_is_judged_by_the_stricter_test(scored):
    def finding(wins, planned):
        runs = [scored("0" * wins, chains=(planned,)), scored("1" * wins, chains=(planned,), method="Fixed")]
        return Study(runs).verdicts[0].finding

    assert [finding(6, 6), finding(6, 20), finding(13, 20)] == ["better", "cannot_tell", "better"]


def test_every_run_is_in_a_verdict_or_named_as_left_out(scored):
    static = [scored("1111", seed=0), scored("1100", seed=1), scored("10", chains=(4,), seed=2)]
    srn = [scored("1100", tax=10, seed=seed) for seed in (1, 2, 3, 1)]
    study = Study([*srn, *static])
    (verdict,) = study.verdicts
    assert (verdict.pairs, verdict.finished) == ([(srn[0], static[1]), (srn[1], static[2])], False)
    assert {run: "same results" in why for run, why in study.left_out.items()} == {
        srn[2]: False,
        srn[3]: True,
        static[0]: False,
    }


@pytest.mark.parametrize(
    ("one", "other", "labels"),
    [
        ({"max_tax": 0.102}, {"max_tax": 0.104}, ["SRN cap 10.2%", "SRN cap 10.4%"]),
        ({}, {"embedding_model": "small"}, ["SRN", "SRN embedding-model small"]),
        ({"max_tax": 0.100000001}, {"max_tax": 0.100000002}, ["SRN", "SRN #2"]),
    ],
)
def test_variants_are_told_apart_by_their_values(scored, one, other, labels):
    runs = [scored("1100"), scored("1100", tax=10, **one), scored("1100", tax=10, **other)]
    assert [verdict.pairs for verdict in Study(runs).verdicts] == [[(run, runs[0])] for run in runs[1:]]
    assert variant_labels(runs[1:]) == labels


@pytest.mark.parametrize(("simulated", "second", "seeds"), [(True, 101, 1), (False, 100, 1), (False, 101, 2)])
def test_the_same_seed_again_counts_only_where_luck_could_differ(scored, simulated, second, seeds):
    runs = [
        scored("1100", tokens=tokens, tax=tax, simulated=simulated)
        for tokens in (100, second)
        for tax in (0, 10)
    ]
    assert [verdict.seeds for verdict in Study(runs).verdicts] == [seeds]


def test_each_variant_and_setting_has_its_own_verdict(scored):
    runs = [
        scored("1100", stream=stream, **options)
        for stream in ("one", "two")
        for options in ({}, {"tax": 10}, {"tax": 10, "relief": True})
    ]
    assert [verdict.pairs for verdict in Study(runs).verdicts] == [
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
    assert (learned.gain.interval, learned.payback.outcome) == ((-1, 1), "cannot_tell")


def test_a_small_saving_on_few_tasks_could_be_one_runaway_task_that_has_not_come_yet(scored):
    def saving(tasks, tokens):
        return verdict_of([(scored("1" * tasks, tokens=tokens, method="Fixed"), scored("1" * tasks))]).saving

    assert [saving(8, 90).sign, saving(8, 50).sign, saving(48, 90).sign] == [0, 1, 1]


def test_a_lucky_task_is_no_payback(scored):
    verdict = verdict_of([(scored("1" * 9 + "0" * 7, tax=1), scored("1" * 8 + "0" * 8))])
    assert verdict.payback.per_solved < verdict.payback.baseline_per_solved
    assert verdict.payback.outcome == verdict.this_run.payback.outcome == "cannot_tell"
    assert verdict.payback.more.tasks > 100


def test_a_tax_that_recurs_is_not_outgrown(scored):
    verdict = verdict_of([(scored("1110" * 12, tax=1200), scored("1100" * 12))])
    assert verdict.this_run.finding == "better"
    assert verdict.this_run.payback.outcome == "does_not_pay"
    assert verdict.this_run.saving.low < verdict.saving.value == pytest.approx(-11 * 1200 / 4800)


def test_anything_solved_is_set_against_a_baseline_that_solves_nothing(scored):
    price = Price(input=1, output=5)
    verdict = verdict_of([(scored("0" * 4 + "1" * 20, tax=50, price=price), scored("0" * 24, price=price))])
    payback = verdict.this_run.usd_payback
    assert (payback.outcome, payback.baseline_per_solved, payback.after) == ("pays", None, 5)
    assert payback.per_solved == pytest.approx(verdict.pairs[0][0].usd / 20)


@pytest.mark.parametrize("outcomes", ["", "1", "10"])
def test_a_race_that_has_barely_begun_claims_nothing(scored, outcomes):
    verdict = verdict_of([(scored(outcomes, tax=10, chains=(8,)), scored("00000000"))])
    assert (verdict.tasks, verdict.finding, verdict.extra.tokens.total) == (len(outcomes), "cannot_tell", 0)
    assert verdict.payback is None or verdict.payback.outcome == "cannot_tell"


def test_the_rival_spends_the_same_extra_on_retrying_failed_tasks(scored):
    static = [scored("11001100", seed=0), scored("10101010", seed=1)]
    (verdict,) = Study([*static, scored("11101100", tax=200, seed=0)]).verdicts
    # Retrying every failure costs 400 and rescues two tasks, so 200 buys one of the eight.
    assert (verdict.rival.gain.value, verdict.rival.repeats, verdict.rival.exhausted) == (1 / 8, 2, False)
    assert Study([static[0], verdict.pairs[0][0]]).verdicts[0].rival is None


def test_the_rival_is_the_mean_over_every_order_of_the_repeats():
    tasks = [[Try(False, 5), Try(True, 2), Try(False, 9)], [Try(True, 1), Try(True, 3), Try(False, 4)]]
    second_tries = [order[1] for tries in tasks for order in permutations(tries) if not order[0].solved]
    solved, cost = (sum(column) / 12 for column in zip(*second_tries, strict=True))

    assert retry_rival(tasks, cost, "tokens").gain.value == pytest.approx(solved)
    everything = retry_rival(tasks, 100, "tokens")
    assert (everything.gain.value, everything.exhausted) == (pytest.approx(1 - 3 / 6), True)
