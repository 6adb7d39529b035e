from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.core.folders import recorded_runs
from rsitax_tui.ledger.comparison import compare
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.chart_model import Axis, Chart, Line
from rsitax_tui.reports.charts import learning_charts, report_charts, tax_bars
from rsitax_tui.reports.page.svg import Svg
from rsitax_tui.ui.widgets.chart import draw_chart
from tests.support.journals import write_scored

AXIS = Axis(0, 100, str)


def chart_of(**heights):
    lines = [Line(name, list(enumerate(ys)), "first") for name, ys in heights.items()]
    return Chart("", AXIS, AXIS, lines)


def test_lines_that_end_together_are_named_in_the_order_in_which_they_came():
    chart = chart_of(from_above=[90, 50], from_below=[10, 50])
    named = {line.label: height for line, height in chart.name_heights(float, 10, 100)}
    assert named == {"from_below": 45, "from_above": 55}


@given(st.lists(st.integers(0, 100), min_size=1, max_size=8))
def test_names_keep_the_order_of_the_ends_and_stay_apart_and_inside(ends):
    named = chart_of(**{f"line {n}": [0, end] for n, end in enumerate(ends)}).name_heights(float, 10, 100)
    assert [line.points[-1][1] for line, _ in named] == sorted(ends)
    heights = [-10, *(height for _, height in named), 110]
    assert all(above - below > 9.999 for below, above in pairwise(heights))


def test_a_stroke_ties_each_name_to_the_end_of_its_own_line():
    svg = Svg(chart_of(short=[0, 51], long=[0, 20, 50]))
    ends = {label.text: label.line_end for label in svg.labels()}
    assert ends == {"short": (svg.x(1), svg.y(51)), "long": (svg.x(2), svg.y(50))}


def looks(chart):
    return {line.label: (line.style, line.marker) for line in chart.lines}


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Two methods that learn nothing, and twelve that learn."""
    folder = tmp_path_factory.mktemp("crowd")
    return [
        write_scored(folder / f"{n}.rsitax", "10" * 8, tokens=100 + 9 * n, tax=9 * (n > 1), method=f"M{n}")
        for n in range(14)
    ]


def test_no_two_methods_share_a_colour_and_a_marker(crowd):
    groups = {run.label: [run] for run in crowd}
    chart = learning_charts(groups)[1]
    assert len(set(looks(chart).values())) == 14
    assert len({line.style for line in chart.lines[2:7]}) == 5
    drawn = "\n".join(line.plain for line in draw_chart(chart, 80, 30))
    assert "▴ M2" in drawn and "▾ M8" in drawn


def test_a_method_keeps_its_look_in_a_setting_that_lacks_another(tmp_path):
    settings = {"one": ("Static", "A", "B"), "two": ("Static", "B")}
    runs = [
        write_scored(
            tmp_path / f"{stream}{name}.rsitax",
            "10" * 8,
            tax=9 * (name != "Static"),
            method=name,
            stream=stream,
        )
        for stream, names in settings.items()
        for name in names
    ]
    one, two = (looks(chart) for chart in report_charts(runs) if chart.title.startswith("Accuracy per"))
    assert one["B"] == two["B"] != one["A"]


def test_the_oracle_is_drawn_but_is_on_no_frontier():
    runs = [open_run(path) for path in recorded_runs()]
    (chart,) = [chart for chart in report_charts(runs) if chart.dots]
    best = ["Static", "SRN", "Meta-Harness"]
    assert [dot.label for dot in chart.dots if dot.on_frontier] == best
    assert [dot.label for dot in chart.dots if dot.is_oracle] == ["Oracle"]
    assert [lane.label for lane in compare(runs).lanes if lane.on_frontier] == best


def test_a_tax_bar_over_seeds_has_the_rate_of_the_tables(tmp_path):
    runs = [
        write_scored(tmp_path / f"{seed}{tax}.rsitax", "10" * 4, tokens=tokens, tax=tax, seed=seed)
        for seed, tokens in enumerate((100, 400))
        for tax in (0, 800)
    ]
    ((_, bar),) = tax_bars(runs).values()
    assert (bar.rate, sum(bar.rates.values())) == ("62%", 0.625)


def test_of_two_methods_that_solved_as_many_over_their_seeds_only_the_cheaper_is_on_the_frontier(tmp_path):
    runs = [
        write_scored(tmp_path / f"{tax}-{seed}.rsitax", ("1" * count).ljust(10, "0"), tax=tax, seed=seed)
        for tax, counts in ((0, (3, 0)), (50, (1, 2)))
        for seed, count in enumerate(counts)
    ]
    (chart,) = [chart for chart in report_charts(runs) if chart.dots]
    assert [dot.label for dot in chart.dots if dot.on_frontier] == ["Static"]
