"""The options of `run` that have no pane of their own, as the launcher offers them."""

from rsitax_tui.core import options

PACES = {"speeding up": (1, True), "steady": (1, False), "full speed": (None, False)}
"""Each with a job's `speed` and `accelerate`."""

_HAVE_A_PANE = ("stream", "backbone", "method", "parameters")
_PACE_HELP = "Of the simulated backbone. 'speeding up' is slow until the first update ends."

OPTIONS = {name: option for name, option in options.OPTIONS.items() if name not in _HAVE_A_PANE} | {
    "pace": options.Option("run", "PACE", _PACE_HELP, "speeding up", choices=tuple(PACES))
}
