"""Why a difference between runs may not be their methods' doing."""

from collections.abc import Callable, Sequence

from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import keyed_tasks

_MUST_MATCH: dict[str, Callable[[Run], object]] = {
    "streams": lambda run: run.stream,
    "backbones": lambda run: run.backbone,
    "seeds": lambda run: run.spec.seed,
    "turn limits": lambda run: run.spec.max_turns,
}
_MOST_NAMED = 4


def caveats(runs: Sequence[Run]) -> list[str]:
    """One sentence each. Runs with none are comparable."""
    found = []
    if len({run.simulated for run in runs}) > 1:
        found.append("Simulated and real runs are mixed.")
    for what, value_of in _MUST_MATCH.items():
        values = list(dict.fromkeys(str(value_of(run)) for run in runs))
        if len(values) > 1:
            found.append(
                f"The {what} differ: {', '.join(values[:_MOST_NAMED])}{'…' if values[_MOST_NAMED:] else '.'}"
            )
    if len({run.backbone for run in runs}) == 1 and not _same_model_settings(runs):
        found.append("The backbone's sampling settings, limits or tool protocol differ.")
    if len({run.stream for run in runs}) == 1:
        found += _task_caveats(runs)
    for run in runs:
        found += (f"{run.method.label}: {note.text}" for note in run.notices if note.kind == "warning")
    return [one_line(text) for text in dict.fromkeys(found)]


def _same_model_settings(runs: Sequence[Run]) -> bool:
    first, *others = (run.started.models["agent"].model_dump(exclude={"price"}) for run in runs)
    return all(other == first for other in others)


def _task_caveats(runs: Sequence[Run]) -> list[str]:
    """A run that only stops earlier than another is fine: they are compared on the tasks of both."""
    orders = sorted((list(keyed_tasks(run)) for run in runs), key=len)
    longest = orders[-1]
    if all(order == longest[: len(order)] for order in orders):
        return []
    if all(set(order) <= set(longest) for order in orders):
        return ["The tasks come in different orders."]
    return ["The tasks differ, so only those that are the same in every run are compared."]
