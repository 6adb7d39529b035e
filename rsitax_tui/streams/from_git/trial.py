"""Writes one commit as a task, and finds out whether its tests tell a solution from none."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from rsitax_tui.core.errors import InputError
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.from_git.environment import TOOLCHAINS, installs_the_project
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Commit, Repository, TreeEntry
from rsitax_tui.streams.from_git.results import (
    BrokenTests,
    Results,
    run_tests,
    steady,
    why_kept,
    write_requirements,
)
from rsitax_tui.streams.from_git.toolchains.base import Project, Toolchain
from rsitax_tui.streams.from_git.toolchains.python import Pip
from rsitax_tui.streams.from_git.writing import Dropped, write_task
from rsitax_tui.streams.git import GitFailed

_DROPPING = (Dropped, InputError, GitFailed, FileExistsError)


@dataclass(frozen=True)
class CommitVerdict:
    commit: Commit
    kept: bool
    reason: str
    failed: Literal["install", "tests"] | None = None
    """What did not work. An install may work another time."""


class _NoPytest(InputError):
    """Ends the whole command, since every other commit would be dropped for the same reason."""

    def __init__(self, options: FromGitOptions) -> None:
        advice = (
            "Leave out --portable, or name a runner, as in --test 'python3 -m unittest {tests}'."
            if options.portable
            else "Install it in --setup."
        )
        super().__init__(f"Without --test the tests are run with pytest, which the sandbox lacks. {advice}")


def require_known_tests(repository: Repository, tree: list[TreeEntry], options: FromGitOptions) -> None:
    """Raises InputError if nothing says how the tests of this tree are run."""
    project = Project(repository, tree)
    if not (options.test or any(toolchain.homes(project) for toolchain in TOOLCHAINS)):
        raise InputError(
            f"{repository.name} has no Python tests, package.json, go.mod or Cargo.toml, "
            "so say how its tests are run. For example: "
            "--image ruby:3 --setup 'bundle install' --test 'bundle exec rspec'"
        )


class CommitTrial:
    """Writes one commit as a task, and runs its tests after the commit and before it."""

    def __init__(
        self,
        repository: Repository,
        commit: Commit,
        options: FromGitOptions,
        folder: Path,
        provider: Provider,
        progress: Progress,
    ) -> None:
        self._repository, self._commit, self._options = repository, commit, options
        self._folder, self._provider = folder, provider
        self._progress: Progress = lambda line: progress(f"{commit.id[:8]}: {line}")
        self._install = True
        self._toolchain: Toolchain | None = None
        self._remarks: list[str] = []

    async def verdict(self) -> CommitVerdict:
        """The task stays in its folder only if it is kept."""
        try:
            return self._decided(True, await self._why_kept())
        except BaseException as error:
            self._discard()
            if isinstance(error, _NoPytest) or not isinstance(error, _DROPPING):
                raise
            verdict = self._decided(False, str(error))
            if isinstance(error, BrokenTests):
                return replace(verdict, failed="tests")
            return replace(verdict, failed="install") if isinstance(error, InputError) else verdict

    async def _why_kept(self) -> str:
        after = await self._results_after()
        before = await self._run(solved=False)
        # Most commits end here, without the cost of the second runs.
        why_kept(before, after)
        before, after = steady((before, await self._run(solved=False)), (after, await self._run(solved=True)))
        reason = why_kept(before, after)
        write_requirements(before, after, self._folder / "tests")
        return reason

    def _discard(self) -> None:
        self._provider.discard_image(self._folder / "environment")
        shutil.rmtree(self._folder, ignore_errors=True)

    async def _run(self, *, solved: bool) -> Results:
        return await run_tests(self._folder, self._provider, self._progress, solved=solved)

    def _decided(self, kept: bool, reason: str) -> CommitVerdict:
        whole = "; ".join([reason, *self._remarks])
        return CommitVerdict(self._commit, kept, whole.replace(f"{self._folder}/", ""))

    async def _results_after(self) -> Results:
        """Tries the best task first: the project installed, and all of its tests. Then settles for less."""
        older_tests = not self._options.changed_tests_only
        command = await self._write(older_tests)
        try:
            return await self._run_after(older_tests)
        except Dropped as with_older_tests:
            if not older_tests or await self._write(False) == command:
                raise
            results = await self._run_after(False)
            self._remarks.append(
                f"only the changed tests are run, because with all of them {with_older_tests}"
            )
            return results

    async def _run_after(self, older_tests: bool) -> Results:
        try:
            after = await self._run(solved=True)
        except InputError as error:
            if not (self._install and self._toolchain and installs_the_project(self._options)):
                raise
            # Only pytest can often do without an install.
            if type(self._toolchain) is not Pip:
                raise InputError(f"it could not be installed: {_cause(str(error))}") from None
            self._remarks.append(f"the project is not installed, because that failed: {_cause(str(error))}")
            self._install = False
            await self._write(older_tests)
            return await self._run_after(older_tests)
        if not (after.succeeded or after.passed):
            if not self._options.test and after.last_output.endswith("No module named pytest"):
                raise _NoPytest(self._options)
            raise BrokenTests(f"its tests fail after it: {after.last_output}")
        return after

    async def _write(self, older_tests: bool) -> bytes:
        """Returns the task's test command."""

        def write() -> bytes:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._toolchain = write_task(
                self._repository,
                self._commit,
                self._options,
                self._folder,
                older_tests=older_tests,
                install=self._install,
            )
            return (self._folder / "tests" / "command.sh").read_bytes()

        self._provider.discard_image(self._folder / "environment")
        return await in_thread(write)


def _cause(build_error: str) -> str:
    """The tool's own complaint, without Docker's repeat of the command."""
    lines = [line.strip() for line in build_error.splitlines() if "bash -ec" not in line]
    complaints = [
        line for line in lines if re.search(r"ERROR: |error: |ERR_|npm error [^A]|No module named", line)
    ]
    return (complaints or lines)[-1][:200]
