"""Measure what self-improving agents pay in tokens for improving.

The public Python interface is `rsitax_tui.methods` and `rsitax_tui.results`. Everything else is private.
"""

__version__ = "0.3.0"
