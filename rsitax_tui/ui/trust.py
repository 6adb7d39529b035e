"""The question that comes before a run from elsewhere is resumed, forked or repeated."""

from pathlib import Path

from rsitax_tui.engine.jobs import Fork, Job, Resume, Start


def trust_question(job: Job, copied_from: Path | None) -> str | None:
    """None if the job needs no trust. It reads files, and raises InputError."""
    from rsitax_tui.engine.history import History
    from rsitax_tui.engine.setup.trust import is_own, needs_trust, reach_of
    from rsitax_tui.journal.reader import Journal

    lines: list[str] = []
    for order in job.runs:
        path = copied_from if isinstance(order, Start) else _unless_trusted(order)
        if path is None:
            continue
        history = History(Journal(path))
        is_over = isinstance(order, Resume) and history.finished and not order.redo_errors
        # A new run reads its state from the path, where anything may lie.
        reads_state = isinstance(order, Start) and order.spec.state and not is_own(history)
        if reads_state or (needs_trust(history) and not is_over):
            lines += reach_of(history, order.model_dump())
    return (
        "\n".join(["You did not start this here. It would run with:", *dict.fromkeys(lines)])
        if lines
        else None
    )


def trusting(job: Job) -> Job:
    orders = (
        order if isinstance(order, Start) else order.model_copy(update={"trust": True}) for order in job.runs
    )
    return job.model_copy(update={"runs": tuple(orders)})


def _unless_trusted(order: Resume | Fork) -> Path | None:
    if order.trust:
        return None
    return order.path if isinstance(order, Resume) else order.parent
