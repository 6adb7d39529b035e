import json
from datetime import datetime

import pytest
from pydantic import ValidationError

from rsitax_tui.backbones.catalog import PRESETS
from rsitax_tui.backbones.endpoints import listed_price, model_table, table_entry
from rsitax_tui.backbones.litellm_setup import load_litellm
from rsitax_tui.core.chat import OffPeak, Price, Usage
from rsitax_tui.ledger.pricing import spend_of

TIERED = Price(input=1, output=2, tiers=[{"above": 100, "input": 5, "output": 10}])


def test_a_tier_prices_the_whole_call_once_its_input_is_longer():
    assert [spend_of(Usage(input=size, output=10), TIERED).usd * 1e6 for size in (100, 101)] == pytest.approx(
        [120, 605]
    )


def test_a_reported_cost_counts_instead_of_any_price():
    for price in (TIERED, None):
        spend = spend_of(Usage(input=100, usd=0.25), price)
        assert (spend.usd, spend.unpriced) == (0.25, 0)


def test_a_run_that_stored_no_off_peak_rates_keeps_its_own():
    assert spend_of(Usage(input=10**6, off_peak=True), Price(input=1, output=2)).usd == 1


@pytest.mark.parametrize(
    ("hours", "inside", "outside"),
    [
        ("16:30-00:30", ["05T16:30", "06T00:29"], ["05T16:29", "06T00:30"]),
        ("Mon-Fri 10:00-24:00", ["05T10:00", "09T23:59"], ["05T09:59", "10T12:00"]),
        (" saturday – SUNDAY ", ["10T00:00", "11T23:59"], ["09T23:59", "12T00:00"]),
        ("Sun 22:00 - 2:00", ["11T22:00", "12T01:59"], ["11T01:00", "12T22:00"]),
    ],
)
def test_off_peak_hours(hours, inside, outside):
    """The 5th is a Monday."""
    covers = OffPeak(input=1, output=1, hours=hours).covers
    found = [covers(datetime.fromisoformat(f"2026-01-{when}Z")) for when in inside + outside]
    assert found == [True, True, False, False]


@pytest.mark.parametrize("hours", ["", "nights", "10-12", "25:00-26:00"])
def test_hours_that_cannot_be_read_get_an_example(hours):
    with pytest.raises(ValidationError, match="16:30-00:30"):
        OffPeak(input=1, output=1, hours=[hours])


def test_every_price_in_litellms_table_can_be_read():
    entries = {name: json.loads(entry) for name, entry in model_table().items() if name != "sample_spec"}
    prices = {name: listed_price(entry) for name, entry in entries.items()}
    assert [(tier.above, tier.input) for tier in prices["claude-haiku-5-5"].tiers] == [(100_000, 0.5)]
    assert [(tier.above, tier.input) for tier in prices["dashscope/qwen-flash"].tiers] == [(256_000, 0.25)]
    assert listed_price(load_litellm().model_cost["gpt-6-luna"]) == prices["gpt-6-luna"]


def test_deepseeks_preset_has_the_listed_off_peak_hours():
    ours = PRESETS["deepseek-v4.1-flash"].price.off_peak
    listed = listed_price(table_entry("deepseek/deepseek-flash")).off_peak
    week = [
        datetime.fromisoformat(f"2026-01-{day:02}T{hour:02}:30Z")
        for day in range(5, 12)
        for hour in range(24)
    ]
    assert list(map(ours.covers, week)) == list(map(listed.covers, week))
    assert ours.model_dump(exclude={"hours"}) == listed.model_dump(exclude={"hours"})
