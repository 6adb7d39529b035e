"""The job that resumes a whole race."""

from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.core.options import CAPS
from rsitax_tui.engine.history import History
from rsitax_tui.engine.jobs import Job, Resume
from rsitax_tui.engine.setup.shared_budget import SharedBudget
from rsitax_tui.journal.reader import Journal


def resumed_race(paths: Sequence[Path], order: Resume) -> Job:
    """Gives `order` to each run, in the order in which they began. Its caps are for all of them together.

    Runs that are still going are left alone, unless all are. Raises InputError.
    """
    journals = sorted(map(Journal, paths), key=lambda journal: journal.entries(limit=1)[0].at)
    journals = [journal for journal in journals if not journal.live] or journals
    histories = [History(journal) for journal in journals]
    # So many runs take turns, as they did at first, or they would start more sandboxes than a machine holds.
    takes_turns = any(history.spec.without or SharedBudget.of(history).folder for history in histories)
    return Job(
        runs=tuple(
            order.model_copy(update={"path": journal.path, **dict.fromkeys(CAPS)}) for journal in journals
        ),
        parallel=(order.parallel or histories[0].spec.parallel) if takes_turns else None,
        **order.model_dump(include=set(CAPS)),
    )
