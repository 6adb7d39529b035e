from rsitax_tui.methods.registry import BUILT_IN

METHODS = [name for name in BUILT_IN if name not in ("fixed", "agent-memory")]
"""The built-in methods that run without `--state`."""

LEARNERS = [name for name in METHODS if name != "static"]
"""Those of them that make updates."""


def quick(method):
    """The options of a whole run. GEPA's own budget would add only more rounds of the same."""
    return {"method": method, "parameters": {"rollouts": "5"} if method == "gepa" else {}}
