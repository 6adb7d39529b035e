import random

import pytest

from rsitax_tui.core.chat import Price
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.forecast import forecast
from rsitax_tui.ledger.loading import Follower
from tests.support.journals import RunFile, write_scored


def test_nothing_is_forecast_before_the_first_task_or_after_the_last(tmp_path):
    assert forecast(write_scored(tmp_path / "a.rsitax", "", chains=(4,))) is None
    assert forecast(write_scored(tmp_path / "b.rsitax", "11")) is None


def test_even_costs_are_carried_forward(tmp_path):
    price = Price(input=2, output=2)
    run = write_scored(tmp_path / "a.rsitax", "1" * 8, tax=300, chains=(20,), price=price, max_tokens=3000)
    outlook = forecast(run)
    assert (outlook.tokens.likely, outlook.tax.likely, outlook.tax_rate.likely) == (3200, 1200, 0.6)
    assert outlook.usd.likely == pytest.approx(0.0064)
    assert run.spend.tokens < outlook.tokens.low < 3200 < outlook.tokens.high
    assert (outlook.open_ended, outlook.over_budget) == (False, True)


def test_updates_that_were_never_measured_are_said_to_be_left_out(tmp_path):
    outlook = forecast(write_scored(tmp_path / "a.rsitax", "11", tax=300, chains=(20,)))
    assert (outlook.open_ended, outlook.tax.high, outlook.usd) == (True, 0, None)
    frozen = write_scored(tmp_path / "b.rsitax", "11", tax=300, chains=(20,), freeze=True)
    assert not forecast(frozen).open_ended


def test_a_first_update_under_way_is_the_least_that_each_will_cost(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (16,)) as file:
        file.tasks("1111")
        with file.update():
            file.ask("proposal_edit", file.artifact("candidate"), 500)
            outlook = forecast(file.run)
    assert (outlook.open_ended, outlook.tax.likely) == (True, 1500)


def test_time_left_follows_the_pace_so_far_and_no_end_is_below_the_spend(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    with RunFile(tmp_path / "a.rsitax", (4,), window=0) as file:
        now[0] = 60
        file.task(tokens=100)
        assert forecast(file.run).seconds_left.likely == pytest.approx(180)
        file.talk(file.start_task(), 9000)
        assert forecast(file.run).tokens.low == 9100


def test_the_range_usually_holds_the_end_when_costs_are_skewed(tmp_path):
    luck, held = random.Random(1), []
    for number in range(20):
        with RunFile(tmp_path / f"{number}.rsitax", (24,), window=0) as file:
            for _ in range(24):
                file.task(tokens=round(luck.lognormvariate(8, 0.8)))
        follower = Follower(Journal(file.path))
        for position in (2, 6, 18):
            tokens = forecast(follower.through(2 * position)).tokens
            held.append(tokens.low <= follower.run.spend.tokens <= tokens.high)
    assert sum(held) / len(held) >= 0.85
