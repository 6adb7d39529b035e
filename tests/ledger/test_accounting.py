"""The accounting rules, each on a worked example."""

from itertools import permutations

import pytest

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.journal.events import Spend, SpendReassigned
from rsitax_tui.ledger.curves import running_totals
from rsitax_tui.ledger.diagnostics import all_reliefs, diagnostics, what_ifs
from rsitax_tui.ledger.formulas import mean_gain, mean_saving
from rsitax_tui.ledger.pairing import pair
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.ledger.use import (
    artifact_use,
    most_expensive_unused,
    payoff_of,
    split_by_payoff,
    split_by_use,
)
from tests.support.journals import RunFile, write_scored

BANK = {"judgment": Category.EXPLORE, "extraction": Category.WRITE, "embed_query": Category.EXPLORE}
SKILLS = {"frontier_refresh": Category.VERIFY, "extra_rollout": Category.EXPLORE}


def tax_of(spend):
    return [spend.by_category[category].tokens for category in TAX_CATEGORIES]


def test_cached_and_reasoning_tokens_count_once():
    assert spend_of(Usage(input=1000, cached=800, output=300, reasoning=200), None).tokens == 1300


@pytest.mark.parametrize(
    ("usage", "price", "per_million"),
    [
        (Usage(input=1000, cached=800, output=50), Price(input=10, output=40, cached=1), 2000 + 800 + 2000),
        (Usage(input=1000, cached=800), Price(input=10, output=40), 10_000),
        (Usage(input=1000, cached=800), Price(input=10, output=40, cached=0), 2000),
        (
            Usage(input=1000, cached=100, cache_written=400),
            Price(input=10, output=1, cached=1, cache_write=20),
            13_100,
        ),
        (Usage(input=100, cached=900, cache_written=50), Price(input=10, output=40, cached=1), 100),
        (Usage(output=300, reasoning=200), Price(input=10, output=40), 12_000),
    ],
)
def test_dollars_use_the_cache_rates(usage, price, per_million):
    assert spend_of(usage, price).usd == per_million / 1e6


def test_dollars_add_up_to_the_same_in_any_order():
    calls = [spend_of(Usage(input=tokens), Price(input=0.3, output=1)) for tokens in (1, 1, 11, 70_001)]
    assert {sum(order, Spend()).usd for order in permutations(calls)} == {0.0210042}


def test_an_unknown_price_is_unknown_even_before_anything_is_spent(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (1,)) as file:
        assert (file.run.usd, file.run.tax_rate, whole_score(file.run).accuracy) == (None, None, None)
        file.task(tokens=1050)
    assert (file.run.spend.tokens, file.run.usd) == (1050, None)


def test_means_across_settings_are_not_pooled():
    assert mean_saving([100, 300], [200, 400]) == pytest.approx(0.375)
    assert mean_gain([0.6, 0.5], [0.5, 0.5]) == pytest.approx(0.05)
    assert mean_saving([100], [0]) is None


@pytest.fixture
def harness_search(tmp_path):
    with RunFile(
        tmp_path / "search.rsitax", (9,), rules=[("decision_invariant_evaluation", "diagnostic")]
    ) as file:
        file.tasks("1100", 100)
        with file.update():
            first = file.artifact("first")
            file.rerun("incumbent_validation", file.artifact("seed"), 400)
            for stage, tokens in (("proposal_analysis", 60), ("proposal_edit", 30), ("proposal_other", 10)):
                file.ask(stage, first, tokens)
            file.rerun("candidate_smoke", first, 100)
            file.rerun("candidate_validation", first, 300)
            file.propose(first, {"harness.py": "first"}, "deployed")
        file.tasks("1111", 150, carries=[first])
        with file.update():
            second = file.artifact("second")
            file.rerun("incumbent_validation", first, 700)
            file.ask("proposal_analysis", second, 80)
            file.ask("proposal_edit", second, 40)
            smoke = file.rerun("candidate_smoke", second, 120)
            for position in (5, 6, 7):
                file.rerun("candidate_validation", second, 120, position=position, thread="validation")
            file.flag("decision_invariant_evaluation", [smoke, "validation", "a thread with no calls"])
            file.propose(second, {"harness.py": "second"}, "rejected")
        file.task(tokens=100, carries=[first])
    return file.run


def test_a_harness_search_adds_up(harness_search, tmp_path):
    run = harness_search
    assert (run.spend.task.tokens, run.spend.tax.tokens, run.spend.tokens) == (1100, 2200, 3300)
    assert run.tax_rate == 2
    split = split_by_use(run)
    assert tax_of(split.used) == [1100, 60, 30, 10]
    assert tax_of(split.unused) == [880, 80, 40, 0]
    assert split.unused_share == pytest.approx(0.4545, abs=5e-5)
    assert [(found.rule, found.spend.tokens, found.cases) for found in diagnostics(run)] == [
        ("decision_invariant_evaluation", 480, 1)
    ]
    with RunFile(tmp_path / "static.rsitax", (9,), window=0) as static:
        static.tasks("1" * 8, 100)
        static.task(tokens=400)
    assert pair(run, static.run).net_premium == 2100


def test_a_harness_search_says_what_became_of_each_artifact(harness_search):
    run = harness_search
    fates = {payoff: spend.tokens for payoff, spend in split_by_payoff(run).items() if spend.tokens}
    assert fates == {"used": 1200, "rejected": 600, "no_result": 400}
    assert [(it.name, spend.tokens) for it, spend in most_expensive_unused(run)] == [
        ("second", 600),
        ("seed", 400),
    ]
    assert [task.version.number for task in run.tasks] == [0] * 4 + [1] * 5
    assert [task.reruns.tokens for task in run.tasks] == [0, 0, 0, 800, 120, 120, 120, 820, 0]
    assert [(point.position, point.tax_tokens) for point in running_totals(run)][2:5] == [
        (3, 0),
        (4, 900),
        (5, 900),
    ]
    assert running_totals(run)[-1].tax_rate == run.tax_rate


def test_use_must_come_after_the_spend(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (3,), window=1) as file:
        file.task()
        with file.update():
            old = file.artifact("old")
            file.ask("proposal_edit", old, 10)
        file.task(carries=[old])
        with file.update():
            file.rerun("incumbent_validation", old, 500)
        assert split_by_use(file.run).pending.tokens == 500
        file.task()
    split = split_by_use(file.run)
    assert (split.used.tokens, split.pending.tokens, split.unused.tokens) == (10, 0, 500)


def test_a_round_with_no_proposal_is_flagged_whole(tmp_path):
    rules = [("proposal_free_search", "diagnostic")]
    with RunFile(tmp_path / "a.rsitax", (5,), stages=SKILLS, rules=rules) as file:
        file.tasks("1111")
        with file.update():
            base = file.artifact("base")
            receipts = [file.rerun("frontier_refresh", base, 900), file.rerun("extra_rollout", base, 200)]
            file.flag("proposal_free_search", receipts)
        file.task(carries=[base])
    assert diagnostics(file.run)[0].spend.tokens == 1100
    assert split_by_use(file.run).unused.tokens == 0


def test_memories_that_are_never_retrieved(tmp_path):
    rules = [("unretrieved_memory", "diagnostic")]
    with RunFile(tmp_path / "a.rsitax", (4, 1), window=1, stages=BANK, rules=rules) as file:
        bundles = []
        for cost in (100, 200, 300, 400):
            file.task(carries=bundles[:1])
            if cost == 400:
                (open_case,) = diagnostics(file.run)
                assert (open_case.spend.tokens, open_case.pending.tokens) == (0, 500)
                assert artifact_use(file.run, file.run.artifact(bundles[1])) == "pending"
            with file.update():
                bundles.append(file.artifact(f"bundle {cost}"))
                receipts = [file.ask(stage, bundles[-1], cost // 2) for stage in ("judgment", "extraction")]
                if cost < 400:
                    file.flag("unretrieved_memory", receipts, unless_used=bundles[-1])
        # The first chain is settled, though the run goes on.
        (found,) = diagnostics(file.run)
        assert (found.spend.tokens, found.pending.tokens, found.cases) == (500, 0, 2)
        assert split_by_use(file.run).unused.tokens == 900


def test_a_briefing_call_follows_the_artifact_that_it_found(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (2,), window=1, stages=BANK) as file:
        file.task()
        with file.update():
            bundle = file.artifact("bundle")
        query = file.artifact("query")
        file.ask("embed_query", query, 7)
        file.say(SpendReassigned(artifact=query, to=bundle))
        file.say(SpendReassigned(artifact=bundle, to=query))
        file.ask("embed_query", query, 2)
        file.task(carries=[bundle])
    run = file.run
    assert [(it.name, it.spend.tokens, payoff_of(run, it)) for it in run.artifacts.values()] == [
        ("bundle", 9, "used")
    ]
    assert run.task(2).briefing.tokens == split_by_use(run).used.tokens == 9


def test_spend_on_an_artifact_that_was_never_named_still_adds_up(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (5,)) as file:
        file.tasks("1111")
        with file.update():
            file.ask("proposal_edit", "made up", 5)
            file.ask("proposal_edit", None, 6)
        file.task()
    assert {name: it.spend.tokens for name, it in file.run.artifacts.items()} == {"made up": 5, "shared": 6}
    assert split_by_use(file.run).unused.tokens == 11


def test_reliefs_together_count_a_step_once(tmp_path):
    rules = [("skip_hopeless", "relief"), ("stop_early", "relief")]
    with RunFile(tmp_path / "a.rsitax", (5,), rules=rules) as file:
        file.tasks("1111", 250)
        with file.update():
            candidate = file.artifact("candidate")
            file.ask("proposal_edit", candidate, 100)
            runs = [file.rerun("candidate_validation", candidate, 100, thread="all") for _ in range(3)]
            file.flag("skip_hopeless", ["all"])
            file.flag("stop_early", runs[1:])
    assert [found.spend.tokens for found in what_ifs(file.run)] == [300, 200]
    together = all_reliefs(file.run)
    assert (together.spend.tokens, together.share_of_tax, together.tax_rate_without) == (300, 0.75, 0.1)


def test_each_chain_starts_from_version_zero(tmp_path):
    run = write_scored(tmp_path / "a.rsitax", "1" * 10, tax=10, chains=(5, 5))
    assert [task.version.number for task in run.tasks] == [0, 0, 0, 0, 1, 0, 0, 0, 0, 2]
    assert [version.base.number for version in run.versions[1:]] == [0, 0]
    assert [getattr(stop, "after", None) for stop in run.timeline if stop in run.updates] == [4, 9]
