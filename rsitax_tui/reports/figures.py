"""The figures of a paper, as PDF and SVG. This is the only module that needs matplotlib."""

import io
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import percent
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.chart_model import Axis, Chart, Marker, Style, shortened
from rsitax_tui.reports.charts import TaxBar, report_charts, tax_bars

_WIDTH, _HEIGHT = 3.4, 2.5
"""Of one panel, in inches: a column of a two-column paper."""
_GREY = "#666b75"
_ON_WHITE = {"facecolor": "white", "edgecolor": "none", "pad": 0.6}
_COLOURS: dict[Style, str] = {
    "baseline": _GREY,
    "oracle": "#17713f",
    "guide": _GREY,
    "work": "#0b62c4",
    "first": "#5b3fd1",
    "second": "#b07d00",
    "third": "#1c1e24",
    "fourth": "#b3261e",
    "fifth": "#0a8fc2",
    "sixth": "#c2569a",
}
_DASHES = {"oracle": "--", "guide": ":"}
_MARKERS: dict[Marker | None, str] = {
    None: "",
    "circle": "o",
    "diamond": "D",
    "square": "s",
    "up": "^",
    "down": "v",
    "plus": "P",
    "cross": "X",
}
_FILLS = {
    Category.VERIFY: ("#e8772e", "////"),
    Category.EXPLORE: ("#cc79a7", "...."),
    Category.WRITE: ("#4fae8b", "----"),
    Category.OTHER: ("#9aa0aa", ""),
}
_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4de",
    "hatch.linewidth": 0.4,
    "legend.frameon": False,
    # Names come from users, so a dollar sign must not start a formula.
    "text.parse_math": False,
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    "pdf.fonttype": 42,
    "svg.hashsalt": "rsitax-tui",
}
# Without a date, the same runs give the same bytes.
_NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def figure_files(runs: Sequence[Run]) -> dict[str, bytes]:
    """By file name. A figure that would be empty is left out."""
    files = {}
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, which the reader can see.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, figure in _figures(runs):
            if any(run.simulated for run in runs):
                figure.suptitle("SIMULATED: no evidence about any method", fontsize=7, color=_GREY)
            for suffix, metadata in _NO_DATE.items():
                picture = io.BytesIO()
                figure.savefig(picture, format=suffix, metadata=metadata)
                files[f"{name}.{suffix}"] = picture.getvalue()
    return files


def _figures(runs: Sequence[Run]) -> Iterator[tuple[str, Figure]]:
    charts = report_charts(runs)
    for name, chosen in (
        ("accuracy-against-cost", [chart for chart in charts if chart.dots]),
        ("learning-curves", [chart for chart in charts if chart.x.named]),
    ):
        if chosen:
            figure, panels = _panels(len(chosen))
            for axes, chart in zip(panels, chosen, strict=True):
                _draw_chart(axes, chart)
            yield name, figure
    if settings := tax_bars(runs):
        figure, panels = _panels(len(settings))
        for axes, (setting, bars) in zip(panels, settings.items(), strict=True):
            _draw_tax(axes, setting, [bar for bar in bars if any(bar.rates.values())])
        yield "tax-breakdown", figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, 2), (count + 1) // 2
    figure = Figure(figsize=(_WIDTH * columns, _HEIGHT * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _draw_chart(axes: Axes, chart: Chart) -> None:
    y = chart.y.rounded(6)
    if chart.x.log:
        axes.set_xscale("log")
        axes.minorticks_off()
    x_ticks, y_ticks = chart.x.ticks(6), y.ticks(12)
    axes.set_xticks(list(x_ticks), list(x_ticks.values()), fontsize=7)
    axes.set_yticks(list(y_ticks), list(y_ticks.values()), fontsize=7)
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(y.low, y.high), xlabel=chart.x.name)
    axes.set_title(chart.title, loc="left", wrap=True, pad=15 if chart.events else 6)
    axes.grid(axis="y")
    if chart.dots:
        axes.set_xlabel(f"{chart.x.name}\n{chart.key.removesuffix('  log scale')}")
    for x, text in chart.events.items():
        axes.axvline(x, color=_GREY, linestyle=":", linewidth=0.8)
        axes.text(x, 1.04, text, transform=axes.get_xaxis_transform(), ha="center", fontsize=6.5, color=_GREY)
    for line in chart.lines:
        colour, dashes, marker = _COLOURS[line.style], _DASHES.get(line.style, "-"), _MARKERS[line.marker]
        xs, ys = zip(*line.points, strict=True)
        axes.plot(xs, ys, dashes, color=colour, marker=marker, markersize=3.5, linewidth=1.1, clip_on=False)
    for line, height in chart.name_heights(y.share, gap=0.075, top=1):
        colour = _COLOURS[line.style]
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "linestyle": ":", "relpos": (0, 0.5)}
        axes.annotate(
            shortened(line.label),
            line.points[-1],
            (1.07, height),
            textcoords=axes.transAxes,
            arrowprops=leader,
            annotation_clip=False,
            va="center",
            fontsize=7,
            color=colour,
        )
    for dot, (right, up) in zip(chart.dots, chart.dot_names(0.028, 0.07), strict=True):
        if dot.interval:
            axes.vlines(dot.x, *dot.interval, color=_GREY, linewidth=0.8, alpha=0.6)
        marker, colour = ("D", _COLOURS["oracle"]) if dot.is_oracle else ("o", "black")
        fill = colour if dot.on_frontier else "white"
        axes.plot(dot.x, dot.y, marker, color=colour, markerfacecolor=fill, markersize=4.5, clip_on=False)
        height = y.share(dot.y) + up
        x = chart.x.share(dot.x) + (0.03 if right else -0.03)
        axes.text(
            x,
            height,
            shortened(dot.label),
            transform=axes.transAxes,
            va="center",
            ha="left" if right else "right",
            bbox=_ON_WHITE,
            fontsize=7,
        )


def _draw_tax(axes: Axes, setting: str, bars: Sequence[TaxBar]) -> None:
    rows, ends = range(len(bars)), [0.0] * len(bars)
    for category in TAX_CATEGORIES:
        rates = [bar.rates[category] for bar in bars]
        if any(rates):
            colour, hatch = _FILLS[category]
            name = category.capitalize()
            axes.barh(
                rows, rates, 0.6, ends, color=colour, hatch=hatch, edgecolor="white", linewidth=0, label=name
            )
            ends = [end + rate for end, rate in zip(ends, rates, strict=True)]
    for row, bar, end in zip(rows, bars, ends, strict=True):
        axes.annotate(
            bar.rate, (end, row), (3, 0), textcoords="offset points", va="center", bbox=_ON_WHITE, fontsize=7
        )
    if max(ends) > 0.5:
        axes.axvline(1, color="black", linewidth=0.8, zorder=0)
    axes.set_yticks(rows, [f"{shortened(bar.label)}\n{bar.verification}".strip() for bar in bars], fontsize=7)
    ticks = Axis(0, 1.2 * max(ends), percent).ticks(6)
    axes.set_xticks(list(ticks), list(ticks.values()), fontsize=7)
    axes.set(xlim=(0, 1.2 * max(ends)), ylim=(len(bars) - 0.4, -0.6), xlabel="tax, in % of the work's tokens")
    axes.set_title(setting, loc="left", wrap=True, pad=16)
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=4, fontsize=6.5, borderaxespad=0, columnspacing=0.8
    )
