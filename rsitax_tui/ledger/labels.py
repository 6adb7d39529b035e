"""Names that tell runs apart by no more than what differs between them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePath

from rsitax_tui.core.figures import percent
from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.run import Run

_SETTING: tuple[Callable[[Run], str], ...] = (
    lambda run: run.stream,
    lambda run: run.agent,
    lambda run: run.backbone,
    lambda run: f"seed {run.spec.seed}",
    lambda run: "" if run.spec.shuffle is None else f"order {run.spec.shuffle}",
)


def variant_labels(runs: Sequence[Run]) -> list[str]:
    """Each run's method, with the options in which it differs from other runs of that method."""
    options = [_options(run) for run in runs]
    names = _names(runs)
    seen: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for run, chosen in zip(runs, options, strict=True):
        for name, text in chosen.items():
            seen[names[run], name].add(text)
    # A support that only follows the setting, as in the paper's grid, makes no variant of a method.
    settings = {(names[run], run.stream, run.backbone) for run in runs}
    supports = {(names[run], run.stream, run.backbone, _options(run).get("set support")) for run in runs}
    if len(supports) == len(settings):
        options = [chosen | {"set support": ""} for chosen in options]
    labels = []
    for run, chosen in zip(runs, options, strict=True):
        differing = {name: text for name, text in chosen.items() if text and len(seen[names[run], name]) > 1}
        # The digest is needed only for two states of one name, such as two drafts of AGENTS.md.
        if len(seen[names[run], "text"]) <= len(seen[names[run], "state"]):
            differing.pop("text", None)
        labels.append(one_line(" ".join([names[run], *differing.values()])))
    return labels


def _names(runs: Sequence[Run]) -> dict[Run, str]:
    """A file's name has more folders where it raced another of that name, but it is still the same file."""
    files = {run: (run.method.name, run.spec.state, run.started.state.digest) for run in runs}
    fixed = sorted((run for run in runs if run.method.name == "fixed"), key=lambda run: len(run.label))
    longest = {files[run]: run.label for run in fixed}
    return {run: longest.get(files[run], run.label) for run in runs}


def run_labels(runs: Sequence[Run]) -> list[str]:
    """No two are alike, unless they are copies of one run."""
    differing = [describe for describe in _SETTING if len({describe(run) for run in runs}) > 1]
    labels = [
        one_line(" · ".join(filter(None, [variant, *(describe(run) for describe in differing)])))
        for run, variant in zip(runs, variant_labels(runs), strict=True)
    ]
    # The runs of one race share their name, so there it tells none apart.
    names = Counter(run.name for run in runs)
    labels = [
        one_line(run.name) if run.name and names[run.name] == 1 else label
        for run, label in zip(runs, labels, strict=True)
    ]
    counts = Counter(labels)
    return [
        f"{label} {one_line(run.id[:6])}" if counts[label] > 1 else label
        for run, label in zip(runs, labels, strict=True)
    ]


def _options(run: Run) -> dict[str, str]:
    spec, updater = run.spec, run.started.models.get("update")
    return {
        "code": f"code {run.method.digest[:6]}",
        "fork": f"fork after {run.fork.after}" if run.fork else "",
        "relief": "relief" if spec.relief else "",
        "freeze": "frozen" if spec.freeze else "",
        "state": f"from {PurePath(spec.state).name}" if spec.state else "",
        "text": f"text {run.started.state.digest[:6]}" if spec.state else "",
        "cap": "" if spec.max_tax is None else f"cap {percent(spec.max_tax)}",
        "window": f"window {spec.window}",
        "updater": f"by {updater.name}" if updater and updater.name != run.backbone else "",
        **{f"set {name}": _parameter(run, name) for name in run.method.parameters},
    }


def _parameter(run: Run, name: str) -> str:
    value, given = run.method.parameters[name], {key.lower().replace("-", "_") for key in run.spec.parameters}
    # A switch that nobody set is at its default, or follows `--relief`, which the label names already.
    return "" if isinstance(value, bool) and name not in given else f"{name}={value}"
