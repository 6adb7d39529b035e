"""Runs a task's tests before or after its commit, and works out what a solution must pass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.streams.checking import started
from rsitax_tui.streams.from_git.writing import Dropped
from rsitax_tui.streams.harbor.task import HarborTask

_MAX_RESULT_BYTES = 64 * 1024 * 1024
_SOURCE_IN_ID = re.compile(r"(?<![\w./-])([\w./-]+\.(?:py|md|rst|txt)):[:\d]")


class BrokenTests(Dropped):
    """They fail after the commit, or give no result."""


@dataclass(frozen=True)
class Results:
    succeeded: bool
    passed: frozenset[bytes]
    count: int
    """How many tests the runner's summary reports; 0 if it has none that we can read."""
    last_output: str

    def in_both(self, other: "Results") -> "Results":
        """What two runs of the same tests both pass."""
        return Results(
            self.succeeded and other.succeeded,
            self.passed & other.passed,
            min(self.count, other.count),
            other.last_output if self.succeeded else self.last_output,
        )


def steady(before: tuple[Results, Results], after: tuple[Results, Results]) -> tuple[Results, Results]:
    """One result for each side, without the tests that pass by luck or have another id each time."""
    first, second = before
    unsteady = first.passed ^ second.passed
    both = after[0].in_both(after[1])
    return (
        replace(first.in_both(second), succeeded=first.succeeded or second.succeeded),
        replace(both, passed=both.passed - unsteady),
    )


async def run_tests(folder: Path, provider: Provider, progress: Progress, *, solved: bool) -> Results:
    task, moment = HarborTask(folder), "after" if solved else "before"
    solution = [path.as_posix() for path in (folder / "solution" / "files").rglob("*")]
    async with started(task, provider, progress) as sandbox:
        progress(f"running the tests {moment} the commit")
        if solved:
            await task.solve(sandbox)
        grade = await task.grade(sandbox, provider, progress)
        if grade.error:
            raise BrokenTests(
                f"its tests gave no result {moment} it. {grade.error} {_last_lines(grade.log)}".strip()
            )
        logs = sandbox.locate("/logs/verifier")
        try:
            passed = await sandbox.download(f"{logs}/passed.txt", _MAX_RESULT_BYTES) or b""
            count = (await sandbox.download(f"{logs}/count.txt", _MAX_RESULT_BYTES) or b"").strip()
        except ValueError as error:
            raise Dropped(f"it has too many tests: {error}") from None
    names = frozenset(name for name in passed.splitlines() if not _is_part_of(solution, name))
    return Results(grade.solved, names, int(count) if count.isdigit() else 0, _last_lines(grade.log))


def _is_part_of(solution: Sequence[str], test: bytes) -> bool:
    """A doctest, or an example named by its line, is in a file that another solution writes otherwise."""
    sources = tuple(f"/{path}" for path in _SOURCE_IN_ID.findall(test.decode(errors="replace")))
    return bool(sources) and any(path.endswith(sources) for path in solution)


def why_kept(before: Results, after: Results) -> str:
    """Raises Dropped if the commit makes no test pass."""
    if fixed := after.passed - before.passed:
        others = "" if after.succeeded else "; some that still fail are not required"
        kept = len(after.passed - fixed)
        return f"it makes {counted(len(fixed), 'test')} pass, and keeps {kept:,} passing{others}"
    if before.succeeded:
        raise Dropped("its tests pass before it too")
    if not after.succeeded:
        raise Dropped(f"the tests that fail before it fail after it too: {after.last_output}")
    return "the test command fails before it and succeeds after it"


def write_requirements(before: Results, after: Results, tests: Path) -> None:
    if after.passed - before.passed:
        (tests / "required.txt").write_bytes(b"".join(name + b"\n" for name in sorted(after.passed)))
    else:
        # The commit may add tests inside its source files, which a solution need not have.
        least = min(max(before.count, 1), after.count)
        (tests / "required-count.txt").write_text(f"{least}\n")


def _last_lines(log: str) -> str:
    lines = [line for line in log[-4000:].splitlines() if line.strip()]
    return " | ".join(one_line(line).strip("=! ")[:160] for line in lines[-2:]) or "no output"
