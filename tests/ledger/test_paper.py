"""Fed the paper's totals, the ledger's formulas give the figures that it prints (arXiv:2611.13524)."""

import pytest

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.ledger.comparison import pair_lanes
from rsitax_tui.ledger.grid import Breakdown, Cell, Grid, Repeat
from rsitax_tui.ledger.paper import paper_settings
from rsitax_tui.ledger.scores import summed

# The printed totals are rounded, which moves a rate by up to this many points.
ROUNDING = 0.03

TAX_RATES = {
    "Static": (0, 0, 0, 0),
    "ReasoningBank": (4.78, 5.96, 4.53, 7.39),
    "Meta-Harness": (109.06, 177.35, 314.16, 329.15),
    "EvoSkill": (144.35, 213.21, 393.10, 358.57),
    "RRSI": (125.79, 213.02, 223.23, 346.68),
    "SRN": (0.04, 0.25, 0.13, 0.36),
}
# Table 5, in millions: all tokens and unused tokens by category, then the Verify and unused shares.
BREAKDOWNS = {
    "ReasoningBank": ((0, 24.61, 24.37, 0), (0, 15.51, 15.63, 0), 0, 63.57),
    "Meta-Harness": ((1233.89, 296.99, 91.74, 26.24), (564.85, 217.6, 69.22, 18.67), 74.83, 52.78),
    "EvoSkill": ((1643.17, 455.29, 4.59, 0), (617.46, 179.01, 0.84, 0), 78.13, 37.91),
    "RRSI": ((1656.86, 45.22, 68.41, 0.009), (392.73, 16.43, 10.53, 0.009), 93.58, 23.70),
    "SRN": ((0, 0, 1.21, 0), (0, 0, 0, 0), 0, 0),
}


def lane(setting, method):
    return next(lane for lane in setting.lanes if lane.label == method)


@pytest.fixture
def grid():
    return Grid(
        {
            method: {it.title: Cell([Repeat(lane(it, method).score)]) for it in paper_settings()}
            for method in TAX_RATES
        }
    )


@pytest.mark.parametrize("method", TAX_RATES)
def test_tax_rates(method):
    rates = [100 * lane(setting, method).score.tax_rate for setting in paper_settings()]
    assert rates == pytest.approx(TAX_RATES[method], abs=ROUNDING)


@pytest.mark.parametrize(
    ("reference", "saving"),
    [("Meta-Harness", 65.588), ("EvoSkill", 70.994), ("RRSI", 68.242), ("Static", -3.616)],
)
def test_what_srn_saves(grid, reference, saving):
    assert 100 * grid.means("SRN", reference).token_saving.mean == pytest.approx(saving, abs=0.005)


@pytest.mark.parametrize(("reference", "gain"), [("Static", 4.714), ("RRSI", 4.238)])
def test_what_srn_gains(grid, reference, gain):
    assert 100 * grid.means("SRN", reference).accuracy_gain.mean == pytest.approx(gain, abs=0.005)


@pytest.mark.parametrize("method", BREAKDOWNS)
def test_verification_and_unused_shares(method):
    tokens, unused, verify_share, unused_share = BREAKDOWNS[method]
    breakdown = Breakdown(*(dict(zip(TAX_CATEGORIES, row, strict=True)) for row in (tokens, unused)))
    assert 100 * breakdown.share_of([breakdown.tokens[Category.VERIFY]]) == pytest.approx(
        verify_share, abs=ROUNDING
    )
    assert 100 * breakdown.share_of(breakdown.unused.values()) == pytest.approx(unused_share, abs=ROUNDING)


@pytest.mark.parametrize("method", ["ReasoningBank", "EvoSkill", "RRSI", "SRN"])
def test_the_settings_sum_to_the_category_totals(grid, method):
    millions = [tokens / 1e6 for tokens in grid.breakdown(method).tokens.values()]
    assert millions == pytest.approx(BREAKDOWNS[method][0], abs=0.02)


@pytest.mark.parametrize("method", BREAKDOWNS)
def test_verification_is_the_share_of_the_tax_that_the_paper_prints(method):
    scores = [lane(setting, method).score for setting in paper_settings()]
    share = summed(scores).share_of_tax(Category.VERIFY)
    assert 100 * share == pytest.approx(BREAKDOWNS[method][2], abs=ROUNDING)
    assert {score.pooled for score in scores} == {method == "RRSI"}


def test_the_reference_is_cited_and_claims_no_test_that_it_cannot_make():
    setting = paper_settings()[2]
    assert "arXiv:2611.13524" in setting.citation
    assert [lane.label for lane in setting.lanes if lane.on_frontier] == ["Static", "SRN"]
    pairings = {lane.label: pair_lanes(lane, setting.lanes[0]) for lane in setting.lanes}
    assert (pairings["SRN"].too_close_to_tell, pairings["EvoSkill"].too_close_to_tell) == (False, True)
