"""What a person who decides is told."""

import json

import pytest

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.figures import dollars
from rsitax_tui.journal.events import Noticed
from rsitax_tui.ledger.paper import paper_settings
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.page.bars import tax_rates
from rsitax_tui.reports.render import render
from rsitax_tui.reports.rows import tax_by_payoff, unused_tax
from rsitax_tui.reports.story import paper_headline
from rsitax_tui.reports.verdicts import verdict_texts
from rsitax_tui.reports.wording import signed
from tests.support.journals import RunFile, write_scored

REAL = {"simulated": False, "backbone": "real"}


@pytest.fixture
def scored(tmp_path):
    paths = (tmp_path / f"run{number}.rsitax" for number in range(100))
    return lambda outcomes, **options: write_scored(next(paths), outcomes, **REAL, **options)


@pytest.fixture(scope="module")
def five_seeds(tmp_path_factory):
    """SRN wins six tasks and loses none on each of five seeds. Static alone also ran a sixth."""
    folder = tmp_path_factory.mktemp("seeds")
    options = {**REAL, "price": Price(input=1000, output=1000)}
    static = [marks * 2 for marks in ("10001000", "01000100", "00100010", "00010001", "10001000", "11111111")]
    srn = [marks * 2 for marks in ("11111000", "11110100", "11110010", "11110001", "10001111")]
    return [
        write_scored(folder / f"{tax}-{seed}.rsitax", outcomes, tax=tax, seed=seed, **options)
        for tax, runs in ((0, static), (40, srn))
        for seed, outcomes in enumerate(runs)
    ]


def test_a_difference_that_rounds_to_nothing_has_no_sign():
    assert (signed(0.3 - 0.1 - 0.2, dollars), signed(-0.2), signed(-1200)) == ("$0.00", "0", "−1.2k")


def test_seeds_are_pooled_into_one_verdict(five_seeds):
    (verdict,) = json.loads(render(five_seeds, "json"))["verdicts"]
    promised = {"method": "srn", "baseline": "static", "seeds": 5, "tasks": 80, "gain": 0.375}
    assert verdict.items() >= promised.items()
    assert 0 < verdict["gain_interval"][0] < 0.375 < verdict["gain_interval"][1] and verdict["p"] < 0.05
    assert verdict["extra_tokens"] == {"tax": 600, "carry": 0, "work": 0, "total": 600}
    assert verdict["extra_usd"]["total"] == pytest.approx(0.6)
    assert verdict["retries"]["repeats"] == 6


@pytest.mark.parametrize("format", ["table", "markdown", "latex", "html"])
def test_every_report_gives_the_verdict_and_the_whole_cost(five_seeds, format):
    text = " ".join(render(five_seeds, format).split())
    for expected in (
        "Pays",
        "Solved 50 of 80 (16 different tasks) against 20",
        "more dollars and 7.5",
        "carrying",
    ):
        assert expected in text
    assert not any(words in text for words in ("retrying", "a month", "more seeds"))


def test_the_page_goes_from_the_verdict_to_the_costs_to_the_text_that_was_tested(five_seeds):
    page = render(five_seeds, "html", tasks_per_month=2000)
    # SRN's five seeds cost $8.60 for 80 tasks, of which it solved 50.
    parts = (
        ">Pays<",
        "per solved task",
        "a month of 2,000 tasks",
        ">$0.17<",
        ">$215.00<",
        "Check the output 1",
    )
    places = [page.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("outcomes", "options", "baseline", "answer"),
    [
        ("1101" * 4, {"tax": 1}, "1011" * 4, "Cannot tell yet"),
        ("1" * 16, {"tax": 10}, "1000" * 4, "Paid off in this run"),
        ("1100" * 4, {"tax": 2000}, "1100" * 4, "Did not pay off in this run"),
        ("1" * 16, {"tax": 20_000}, "1100" * 4, "Did not pay off in this run, but more accurate"),
        ("1100" * 4, {"method": "Fixed", "tokens": 5}, "1" * 16, "Pays, but less accurate"),
        ("1" * 12, {"tax": 10, "chains": (16,)}, "1000" * 4, "Cannot tell yet"),
        ("1" * 36, {"tax": 10, "chains": (40,)}, "1000" * 10, "Paid off so far"),
        ("1" * 16, {"tax": 10, "seed": 1}, "1000" * 4, "Not comparable"),
        ("", {"tax": 10, "chains": (4,)}, "1000", "No tasks to compare yet"),
    ],
)
def test_the_answer_claims_no_more_than_the_runs_show(scored, outcomes, options, baseline, answer):
    (text,) = verdict_texts(Study([scored(baseline), scored(outcomes, **options)]))
    assert text.answer == answer
    if "in this run" in answer:
        assert text.advice[0] == "A claim about the method needs 5 chains."


@pytest.mark.parametrize(
    ("price", "cost"),
    [
        (None, "Spent 25% more tokens. A solved task cost 125 tokens against 200."),
        (
            Price(input=10_000, output=10_000),
            "Spent 25% more dollars and 25% more tokens. A solved task cost $1.25 against $2.00.",
        ),
    ],
)
def test_a_verdict_is_three_lines_and_names_the_unit_of_its_cost(scored, price, cost):
    runs = [scored("10" * 4, price=price), scored("1" * 8, method="Fixed", tokens=125, price=price)]
    title, gain, *rest = render(runs).split("\n\n")[-1].splitlines()
    assert title == "Fixed against Static: Cannot tell yet."
    assert gain.startswith("  Solved 8 of 8 against 4: +50 points (95% interval 0 to +")
    assert rest == [f"  {cost}"]


@pytest.mark.parametrize("format", ["table", "markdown"])
def test_a_report_says_once_that_it_is_simulated(tmp_path, format):
    runs = [write_scored(tmp_path / f"{tax}.rsitax", "1011" * 2, tax=tax) for tax in (0, 10, 20)]
    for chosen in (runs, runs[1:2]):
        assert render(chosen, format).lower().count("simulated") == 1


@pytest.mark.parametrize(("method", "window", "listed"), [("SRN", 4, True), ("Fixed", 0, False)])
def test_departures_are_listed_only_for_a_method_that_learns(tmp_path, method, window, listed):
    with RunFile(tmp_path / "a.rsitax", (5,), method=method, window=window) as file:
        file.say(Noticed(kind="departure", text="No Docker."))
        file.tasks("11")
    assert ("No Docker." in render([file.run])) == listed
    assert json.loads(render([file.run], "json"))["departures"] == ["No Docker."]


def test_an_engineer_is_told_what_the_requests_lost(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (1,), method="Fixed", window=0) as file:
        step = file.start_task()
        file.say(Noticed(kind="departure", text="Requests reach it without: thinking."))
        file.end(step, file.talk(step, 100), solved=True)
    text = render([file.run])
    assert "without: thinking." in text
    assert "paper" not in text


def test_a_caveat_that_could_overturn_the_verdict_is_named_in_it(tmp_path):
    runs = []
    for method, window in (("Static", 0), ("SRN", 4)):
        with RunFile(tmp_path / f"{method}.rsitax", (2,), method=method, window=window, **REAL) as file:
            file.say(Noticed(kind="warning", text="The server truncated the prompt."))
            file.task(False, error="No reward." if window else None)
            file.task()
        runs.append(file.run)
    (text,) = verdict_texts(Study(runs))
    assert text.answer == "Cannot tell yet"
    assert text.warnings == [
        "The server truncated the prompt.",
        "SRN: The verifier gave no grade for 1 of 2 tasks, counted as unsolved.",
    ]
    page = render(runs, "html")
    assert page.index(text.warnings[1]) < page.index("Extra spend")


def test_a_stop_adds_to_the_bill_and_leaves_the_tax_rate_alone(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (5,), price=Price(input=1, output=10)) as file:
        file.tasks("1111", Usage(input=100))
        with file.update():
            note = file.artifact("note")
            step = file.start("proposal_edit", "ask", artifact=note)
            file.end(step, file.talk(step, 70), abandoned=True)
            file.ask("proposal_edit", note, Usage(output=250))
        step = file.start_task()
        file.end(step, file.talk(step, 900), abandoned=True)
        file.position -= 1
        file.task(tokens=Usage(input=100))
    record = json.loads(render([file.run], "json"))
    assert (record["tax_rate"], record["usd_tax_rate"], record["abandoned_tokens"]) == (0.5, 5, 970)
    assert (record["tokens"]["task"], record["tokens"]["tax"], record["tokens"]["total"]) == (1400, 320, 1720)
    table = " ".join(render([file.run]).split())
    assert "of which cut short 970" in table and "50% of tokens, 500% of dollars" in table
    (bars,) = tax_rates([file.run])
    assert sum(bars.rows[0].parts.values()) == pytest.approx(0.5 * bars.line)


def test_a_search_that_proposed_nothing_is_told_apart_from_the_unused_share(tmp_path):
    options = {"stages": {"refresh": Category.VERIFY}, "rules": [("proposal_free_search", "diagnostic")]}
    with RunFile(tmp_path / "a.rsitax", (5,), **options) as file:
        file.tasks("1111")
        with file.update():
            base = file.artifact("base")
            file.flag("proposal_free_search", [file.rerun("refresh", base, 900)])
        file.task(carries=[base])
    run = file.run
    assert unused_tax(run) == "0%"
    assert {row.subject: row.spend.tokens for row in tax_by_payoff(run)} == {"used": 900}
    table = " ".join(render([run]).split())
    assert "0% of the tax is unused. 100% of the tax went to searches that proposed nothing" in table


def test_summaries_and_the_report_give_the_same_unused_share(tmp_path):
    options = {"stages": {"refresh": Category.VERIFY}, "rules": [("proposal_free_search", "diagnostic")]}
    with RunFile(tmp_path / "a.rsitax", (5,), **options) as file:
        file.tasks("1111")
        with file.update():
            base = file.artifact("base")
            file.flag("proposal_free_search", [file.rerun("refresh", base, 200)])
            file.rerun("refresh", file.artifact("candidate"), 800)
        file.task(carries=[base])
    assert unused_tax(file.run) == "80%"
    assert json.loads(render([file.run], "json"))["unused_share"] == 0.8
    assert "80% of the tax is unused. 20% of the tax went to searches" in " ".join(render([file.run]).split())


def test_the_papers_headline_holds_for_every_row_below_it():
    costly = [lane for each in paper_settings() for lane in each.lanes if lane.score.tax_rate > 1]
    assert {lane.method for lane in costly} == {"evoskill", "meta-harness", "rrsi"}
    assert min(lane.score.share_of_tax(Category.VERIFY) for lane in costly) > 0.5
    assert "109–393%, most of it to verify" in paper_headline()
