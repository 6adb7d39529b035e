"""The baseline: the agent as it comes."""

from rsitax_tui.methods.interface import Method, Parameters


class Static(Method[Parameters]):
    label = "Static"
    summary = "Never changes the agent. The baseline, with no tax."
    learns = "nothing"
    state_files = ()
    schedule = "never"
