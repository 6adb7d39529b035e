"""The jobs that start and resume a race: runs under one name and one budget."""

import os
from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.core.folders import exists_for_a_chain, typed_path
from rsitax_tui.core.halves import HALVES
from rsitax_tui.core.options import CAPS
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.history import History
from rsitax_tui.engine.jobs import Job, Resume, Start
from rsitax_tui.engine.setup.shared_budget import SharedBudget
from rsitax_tui.journal.reader import Journal
from rsitax_tui.methods.registry import gets_state, needs_own_files


def race_job(
    specs: Sequence[RunSpec], states: Sequence[str] = (), out: Path | None = None, *, ablate: bool = False
) -> Job:
    """The job that runs `specs` together, under the first one's budget. They may differ in any option.

    A method that takes a state runs once with each of `states`. Beside a person's whole files run those
    without the part that the spec names, or with `ablate` two that get random halves of them.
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
    return Job(
        # Under a budget, what the others are compared with must come first.
        runs=tuple(Start(spec=spec, out=out) for spec in [*whole, *ablated]),
        max_tokens=specs[0].max_tokens,
        max_usd=specs[0].max_usd,
    )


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
    return Job(
        runs=tuple(
            order.model_copy(update={"path": journal.path, **dict.fromkeys(CAPS)}) for journal in journals
        ),
        parallel=(order.parallel or histories[0].spec.parallel) if takes_turns else None,
        **order.model_dump(include=set(CAPS)),
    )
