"""The options of `run` that have no pane of their own, as the launcher offers them."""

from typing import NamedTuple


class Option(NamedTuple):
    help: str
    unset: str
    """What it means to leave it out."""
    choices: tuple[str, ...] = ()


_NO_YES = ("no", "yes")
PACES = {"speeding up": (1, True), "steady": (1, False), "full speed": (None, False)}
"""Each with a job's `speed` and `accelerate`."""

OPTIONS = {
    "seed": Option("Methods with one seed meet the same luck.", "0"),
    "limit": Option("Only the first so many tasks.", "all tasks"),
    "window": Option("Tasks between two updates.", "4"),
    "max_tokens": Option("Work and tax together, such as 500k or 20M. A race shares it.", "no limit"),
    "max_usd": Option("In dollars. The model's price must be known. A race shares it.", "no limit"),
    "max_tax": Option("Skip updates that would take the tax past a rate such as 10%.", "no limit"),
    "relief": Option("Save what cannot change a method's decisions. 'no' is as published.", "no", _NO_YES),
    "sandbox": Option(
        "Where tasks run. 'host' isolates nothing.", "auto", ("auto", "docker", "bubblewrap", "host")
    ),
    "parallel": Option("Rollouts at once.", "4"),
    "max_turns": Option("Turns in one rollout.", "100"),
    "pace": Option(
        "Of the simulated backbone. 'speeding up' is slow until the first update ends.",
        "speeding up",
        tuple(PACES),
    ),
    "chain": Option("Only the chain of this name.", "all chains"),
    "shuffle": Option("A seed for another order of independent tasks.", "as listed"),
    "skip_unsupported": Option("Leave out tasks that cannot run here.", "no", _NO_YES),
    "allow_env": Option("Variables that tasks may have, with commas between them.", "none"),
    "state": Option("A folder with an exported or edited state to start from.", "empty"),
    "freeze": Option("Make no updates, to test a state on held-out tasks.", "no", _NO_YES),
    "update_backbone": Option("Another model for the roles that write and judge state.", "the same"),
    "embedding_model": Option("For methods that retrieve by embedding.", "the provider's"),
    "api_base": Option("A local or proxied endpoint, such as http://localhost:8000/v1.", "the provider's"),
    "tool_protocol": Option(
        "Function calling, fenced commands, or compact for a small model.",
        "auto",
        ("auto", "native", "text", "compact"),
    ),
    "ray_address": Option("Place sandboxes on this Ray cluster.", "this machine"),
}
