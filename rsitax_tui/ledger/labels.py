"""Names that tell runs apart by no more than what differs between them. Nothing is grouped by them."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import PurePath

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.method_names import BUILT_IN
from rsitax_tui.core.text import one_line
from rsitax_tui.journal.library import is_made_up
from rsitax_tui.ledger.identity import option_values, setting_of, variants_of
from rsitax_tui.ledger.run import Run

# A method's own label says which it is and what it leaves out, and its parameters are named one by one.
_NAMED_ELSEWHERE = ("method", "parameters", "without")


def variant_labels(runs: Sequence[Run]) -> list[str]:
    """Each run's method, with the options in which it differs from other variants of that method."""
    variants = variants_of(runs)
    # A file's name has more folders where it raced another of that name, and the fullest name is kept.
    by_length = sorted(zip(variants, runs, strict=True), key=lambda entry: len(entry[1].label))
    fullest = dict(by_length)
    options = {variant: _variant_options(fullest[variant]) for variant in variants}
    seen: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for variant, chosen in options.items():
        for name, text in chosen.items():
            seen[fullest[variant].label, name].add(text)
    labels = {}
    for variant, chosen in options.items():
        method = fullest[variant].label
        differing = {name: text for name, text in chosen.items() if text and len(seen[method, name]) > 1}
        # The digest is needed only for two states of one name, such as two drafts of AGENTS.md.
        if len(seen[method, "text"]) <= len(seen[method, "state"]):
            differing.pop("text", None)
        labels[variant] = one_line(" ".join([method, *differing.values()]))
    return _numbered(labels, variants)


def setting_labels(runs: Sequence[Run]) -> list[str]:
    """Each run's stream and solver, with whatever tells it from other settings of those."""
    settings = [setting_of(run) for run in runs]
    examples = dict(zip(settings, runs, strict=True))
    labels = {}
    for setting, run in examples.items():
        alike = [other for other in examples.values() if _place(other) == _place(run)]
        others = [_setting_options(other) for other in alike]
        differing = [
            text
            for name, text in _setting_options(run).items()
            if text and any(other[name] != text for other in others)
        ]
        labels[setting] = one_line(" · ".join([run.stream, run.solver, *differing]))
    return _numbered(labels, settings)


def run_labels(runs: Sequence[Run]) -> list[str]:
    """No two are alike, unless they are copies of one run."""
    describers: list[Callable[[Run], str]] = [
        lambda run: run.stream,
        lambda run: run.agent,
        lambda run: run.backbone,
        lambda run: f"seed {run.spec.seed}",
        lambda run: "" if run.spec.shuffle is None else f"order {run.spec.shuffle}",
    ]
    differing = [describe for describe in describers if len({describe(run) for run in runs}) > 1]
    labels = [
        one_line(" · ".join(filter(None, [variant, *(describe(run) for describe in differing)])))
        for run, variant in zip(runs, variant_labels(runs), strict=True)
    ]
    # The runs of one race share their name, so there it tells none apart.
    names = Counter(run.name for run in runs)
    labels = [
        one_line(run.name) if run.name and names[run.name] == 1 and not is_made_up(run.name) else label
        for run, label in zip(runs, labels, strict=True)
    ]
    counts = Counter(labels)
    return [
        f"{label} {one_line(run.id[:6])}" if counts[label] > 1 else label
        for run, label in zip(runs, labels, strict=True)
    ]


def find_baseline(runs: Sequence[Run], typed: str) -> Run:
    """A run of the one variant that has this label, method or state, or of the run with this id."""
    labels, wanted = dict(zip(runs, variant_labels(runs), strict=True)), typed.strip().casefold()
    path = os.path.abspath(typed_path(typed))  # noqa: PTH100

    def names_of(run: Run) -> list[str]:
        state = [PurePath(run.spec.state).name] if run.spec.state else []
        return [name.casefold() for name in (run.method.name, run.label, run.id, *state)]

    named = (
        [run for run in runs if labels[run].casefold() == wanted]
        or [run for run in runs if run.spec.state == path]
        or [run for run in runs if wanted in names_of(run)]
    )
    # Forks, and copies that lack a part, go by the names of what they were made from.
    named = [run for run in named if not (run.fork or run.method.whole_state)] or named
    if len({labels[run] for run in named}) != 1:
        problem = "fits several of these runs" if named else "fits none of these runs"
        choices = ", ".join(dict.fromkeys(f"'{labels[run]}'" for run in named or runs))
        raise InputError(f"--baseline '{one_line(typed)}' {problem}. Name one of {choices}.")
    return named[0]


def _numbered(labels: dict[Hashable, str], keys: Iterable[Hashable]) -> list[str]:
    """The label of each key. Different keys that read alike get a number."""
    counts: Counter[str] = Counter()
    unique = {}
    for key, label in labels.items():
        counts[label] += 1
        unique[key] = f"{label} #{counts[label]}" if counts[label] > 1 else label
    return [unique[key] for key in keys]


def _place(run: Run) -> Hashable:
    return run.stream, run.solver


def _worded(values: dict[str, Hashable]) -> dict[str, str]:
    return {name: f"{name.replace('_', '-')} {value}" if value else "" for name, value in values.items()}


def _setting_options(run: Run) -> dict[str, str]:
    return _worded(option_values(run, "setting")) | {
        "limit": counted(len(run.tasks), "task"),
        "max_turns": counted(run.spec.max_turns, "turn"),
        "tool_protocol": run.protocol,
        "sandbox": run.started.sandbox,
    }


def _variant_options(run: Run) -> dict[str, str]:
    spec, values = run.spec, option_values(run, "variant")
    worded = {
        "code": "" if run.method.name in BUILT_IN else f"code {run.method.digest[:6]}",
        "fork": f"fork after {run.fork.after}" if run.fork else "",
        "relief": "relief" if spec.relief else "",
        "freeze": "frozen" if spec.freeze else "",
        "state": f"from {PurePath(spec.state).name}" if spec.state else "",
        "text": f"text {run.started.state.digest[:6]}" if spec.state else "",
        "max_tax": "" if spec.max_tax is None else f"cap {spec.max_tax * 100:g}%",
        "update_backbone": f"by {values['update_backbone']}" if values["update_backbone"] else "",
    }
    rest = {name: value for name, value in values.items() if name not in (*worded, *_NAMED_ELSEWHERE)}
    return worded | _worded(rest) | {f"set {name}": _parameter(run, name) for name in run.method.parameters}


def _parameter(run: Run, name: str) -> str:
    value, given = run.method.parameters[name], {key.lower().replace("-", "_") for key in run.spec.parameters}
    # A switch that nobody set is at its default, or follows `--relief`, which the label names already.
    return "" if isinstance(value, bool) and name not in given else f"{name}={value}"
