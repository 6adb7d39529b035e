from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.reports.chart_model import Axis, Chart, Line
from rsitax_tui.reports.page.svg import Svg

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
