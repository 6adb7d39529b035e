"""Finds broken tasks: the reference solution must score 1, and doing nothing must score 0."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.protocol import Progress, Provider, Sandbox
from rsitax_tui.streams.protocol import Grade, Task

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class TaskCheck:
    task: str
    problem: str | None = None
    log: str = ""
    """The verifier's output from the attempt that went wrong."""
    has_solution: bool = True


async def check_tasks(
    tasks: Sequence[Task],
    provider: Provider,
    parallel: int,
    found: Callable[[TaskCheck], None],
    progress: Progress,
) -> list[TaskCheck]:
    async def check(task: Task) -> TaskCheck:
        finding = await _check(task, provider, lambda line: progress(f"{task.name}: {line}"))
        found(finding)
        return finding

    return await in_parallel(check, tasks, parallel)


async def _check(task: Task, provider: Provider, progress: Progress) -> TaskCheck:
    try:
        async with started(task, provider, progress) as sandbox:
            progress("grading the reference solution")
            solved = await task.grade(sandbox, provider, progress) if await task.solve(sandbox) else None
        if solved and not solved.solved:
            return TaskCheck(task.name, _problem("The reference solution", solved, 1), solved.log)
        async with started(task, provider, progress) as sandbox:
            progress("grading an untouched sandbox")
            untouched = await task.grade(sandbox, provider, progress)
    except InputError as error:
        return TaskCheck(task.name, str(error))
    except (Outage, OSError) as error:
        return TaskCheck(task.name, f"It could not be checked. {error}")
    if untouched.reward != 0:
        return TaskCheck(task.name, _problem("Doing nothing", untouched, 0), untouched.log)
    return TaskCheck(task.name, has_solution=solved is not None)


def _problem(attempt: str, grade: Grade, due: int) -> str:
    if grade.reward is None:
        return f"{attempt} gets no reward. {grade.error}"
    return f"{attempt} scores {grade.reward:g}, not {due}."


@asynccontextmanager
async def started(task: Task, provider: Provider, progress: Progress) -> AsyncIterator[Sandbox]:
    sandbox = await task.start(provider, progress)
    try:
        yield sandbox
    finally:
        await sandbox.close()


async def in_parallel(
    work: Callable[[Item], Awaitable[Result]], items: Iterable[Item], parallel: int
) -> list[Result]:
    """Results in the order of `items`. The first error cancels the rest, and is raised as it is."""
    waiting = enumerate(items)
    results: dict[int, Result] = {}

    async def worker() -> None:
        for number, item in waiting:
            results[number] = await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(parallel):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [results[number] for number in sorted(results)]
