"""The jobs that start and resume a race: runs under one name and one budget."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import exists_for_a_chain, typed_path
from rsitax_tui.core.halves import HALVES
from rsitax_tui.core.options import CAPS, MAX_PARALLEL
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.history import History
from rsitax_tui.engine.jobs import Job, Resume, Start
from rsitax_tui.engine.setup.shared_budget import SharedBudget
from rsitax_tui.journal.layout import SUFFIX
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.journal.reader import Journal
from rsitax_tui.methods.registry import gets_state, needs_own_files


def race_job(
    specs: Sequence[RunSpec],
    states: Sequence[str] = (),
    out: Path | None = None,
    *,
    seeds: Sequence[int] = (),
    ablate: bool = False,
) -> Job:
    """The job that runs `specs` together, once with each of `seeds`, under the first one's budget.

    `out` is the file of a single run, or the folder of several. Raises InputError.
    """
    arms = _arms(specs, states, ablate=ablate)
    # Seeds vary slowest, so that runs which must take turns leave whole repeats.
    runs = [arm.model_copy(update={"seed": seed}) for seed in seeds for arm in arms] or arms
    files = _files_in(out, runs) if out and len(runs) > 1 else [out] * len(runs)
    return Job(
        runs=tuple(Start(spec=spec, out=file) for spec, file in zip(runs, files, strict=True)),
        max_tokens=specs[0].max_tokens,
        max_usd=specs[0].max_usd,
        parallel=_shared_rollouts(runs, specs[0].parallel),
    )


def _arms(specs: Sequence[RunSpec], states: Sequence[str], *, ablate: bool) -> list[RunSpec]:
    """A method that takes a state runs once with each of `states`.

    Beside a person's whole files run those without the part that the spec names, or with `ablate` two
    that get random halves of them.
    """
    methods = [spec.method for spec in specs]
    has_own_files = bool(states) and any(map(needs_own_files, methods))
    whole, ablated = [], []
    for spec in specs:
        for state in states if states and gets_state(spec.method, methods) else [None]:
            # With no files to leave it out of, `without` stays, so that planning refuses it.
            run = spec.model_copy(update={"state": state, "without": None if has_own_files else spec.without})
            whole.append(run)
            if state and has_own_files:
                left_out = HALVES if ablate else filter(None, [spec.without])
                ablated += [run.model_copy(update={"without": part}) for part in left_out]
    if ablate and len(whole) == 1:
        # The halves are set against each other, so nothing would be compared with the whole.
        whole = []
    # Under a budget, what the others are compared with must come first.
    return [*whole, *ablated]


def _files_in(out: Path, runs: Sequence[RunSpec]) -> list[Path]:
    """The folder stands for the race in `resume` and `report`, so it must hold no other run."""
    folder = typed_path(out)
    if folder.suffix == SUFFIX or folder.is_file():
        raise InputError(f"--out names one file, but this race has {len(runs)} runs. Name a folder.")
    if saved_runs(folder):
        raise InputError(f"{out} holds runs already. Choose another --out, or resume those.")
    digits = len(str(len(runs)))
    methods = (re.sub(r"[^\w-]", "-", run.method.rpartition(":")[2].lower()) for run in runs)
    return [
        folder / f"{number:0{digits}}-{method}-seed{run.seed}{SUFFIX}"
        for number, (method, run) in enumerate(zip(methods, runs, strict=True), start=1)
    ]


def _shared_rollouts(runs: Sequence[RunSpec], each: int) -> int | None:
    """Several seeds together start no more sandboxes at once than one seed's race would."""
    seeds = len({run.seed for run in runs})
    return min(each * (len(runs) // seeds), MAX_PARALLEL) if seeds > 1 else None


def listed_seeds(typed: str) -> list[int]:
    """The different numbers in a value of `--seed`, which commas or spaces part. Raises InputError."""
    words = typed.replace(",", " ").split()
    if not words or not all(re.fullmatch(r"[+-]?[0-9]{1,100}", word) for word in words):
        raise InputError(f"A seed is a whole number, not '{one_line(typed)}'. For several, write 0,1,2.")
    return list(dict.fromkeys(map(int, words)))


def listed_states(typed: Sequence[str]) -> list[str]:
    """The different paths in the values of `--state`. Commas part them, unless they are in a file's name."""
    paths: list[str] = []
    for value in typed:
        is_list = "," in value and not exists_for_a_chain(typed_path(value))
        paths += filter(None, map(str.strip, value.split(","))) if is_list else [value]
    return list({os.path.abspath(typed_path(path)): path for path in paths}.values())  # noqa: PTH100


def resumed_race(paths: Sequence[Path], order: Resume) -> Job:
    """Gives `order` to each run, in the order in which they began. Its caps are for all of them together.

    Runs that are still going are left alone, unless all are. Raises InputError.
    """
    journals = sorted(map(Journal, paths), key=lambda journal: journal.entries(limit=1)[0].at)
    journals = [journal for journal in journals if not journal.live] or journals
    histories = [History(journal) for journal in journals]
    # So many runs take turns, as they did at first, or they would start more sandboxes than a machine holds.
    # Earlier releases ablated with a run for each part.
    lacking_a_part = sum(bool(history.method.whole_state and not history.rival) for history in histories)
    takes_turns = lacking_a_part > 1 or any(SharedBudget.of(history).folder for history in histories)
    each = order.parallel or histories[0].spec.parallel
    return Job(
        runs=tuple(
            order.model_copy(update={"path": journal.path, **dict.fromkeys(CAPS)}) for journal in journals
        ),
        parallel=each if takes_turns else _shared_rollouts([history.spec for history in histories], each),
        **order.model_dump(include=set(CAPS)),
    )
