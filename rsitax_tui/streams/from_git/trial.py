"""Writes one commit as a task, and finds out whether its tests tell a solution from none."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.python import INSTALL_PYTEST, has_python_tests, install_command
from rsitax_tui.streams.from_git.repository import Commit, Repository, TreeEntry
from rsitax_tui.streams.from_git.results import Results, run_tests, why_kept, write_requirements
from rsitax_tui.streams.from_git.writing import Dropped, write_task
from rsitax_tui.streams.git import GitFailed
from rsitax_tui.streams.harbor.task import HarborTask

_USUAL_OPTIONS = {
    "go.mod": "--image golang:1.24 --setup 'go mod download' --test 'go test {folders}'",
    "Cargo.toml": "--image rust:1 --setup 'cargo fetch' --test 'cargo test'",
    "package.json": "--image node:22 --setup 'npm install' --test 'npm test'",
}


@dataclass(frozen=True)
class CommitVerdict:
    commit: Commit
    kept: bool
    reason: str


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
    if not (options.test or has_python_tests(tree)):
        raise InputError(
            f"{repository.name} has no Python tests, so say how its tests are run. "
            f"For example: {_usual_options(tree)}"
        )


def _usual_options(tree: list[TreeEntry]) -> str:
    """Only an example: the version and the test runner are the project's to choose."""
    paths = {entry.path for entry in tree}
    return next(
        (options for name, options in _USUAL_OPTIONS.items() if name in paths), _USUAL_OPTIONS["go.mod"]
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
        self._setup = options.setup
        self._remarks: list[str] = []

    async def verdict(self) -> CommitVerdict:
        try:
            after = await self._results_after()
            before = await self._run(solved=False)
            why_kept(before, after)
            # A test that passes only by luck, or has another id each time, must not be required.
            after = after.in_both(await self._run(solved=True))
            reason = why_kept(before, after)
        except _NoPytest:
            raise
        except (Dropped, InputError, GitFailed, FileExistsError) as dropped:
            shutil.rmtree(self._folder, ignore_errors=True)
            return self._decided(False, str(dropped))
        write_requirements(before, after, self._folder / "tests")
        return self._decided(True, reason)

    async def _run(self, *, solved: bool) -> Results:
        return await run_tests(HarborTask(self._folder), self._provider, self._progress, solved=solved)

    def _decided(self, kept: bool, reason: str) -> CommitVerdict:
        whole = "; ".join([reason, *self._remarks])
        return CommitVerdict(self._commit, kept, whole.replace(f"{self._folder}/", ""))

    async def _results_after(self) -> Results:
        """Tries the best task first: the project installed, and all of its tests. Then settles for less."""
        options = self._options
        older_tests = not options.changed_tests_only
        if not (options.test or options.setup or options.portable) and self._commit.parent:
            tree, _ = await in_thread(lambda: self._repository.tree(str(self._commit.parent)))
            self._setup = install_command(self._repository, tree) or INSTALL_PYTEST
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
            if self._setup in (self._options.setup, INSTALL_PYTEST):
                raise
            self._remarks.append(f"the project is not installed, because that failed: {_cause(str(error))}")
            self._setup = INSTALL_PYTEST
            await self._write(older_tests)
            return await self._run_after(older_tests)
        if not (after.succeeded or after.passed):
            if not self._options.test and after.last_output.endswith("No module named pytest"):
                raise _NoPytest(self._options)
            raise Dropped(f"its tests fail after it: {after.last_output}")
        return after

    async def _write(self, older_tests: bool) -> bytes:
        """Returns the task's test command."""

        def write() -> bytes:
            shutil.rmtree(self._folder, ignore_errors=True)
            write_task(
                self._repository,
                self._commit,
                self._options,
                self._folder,
                older_tests=older_tests,
                setup=self._setup,
            )
            return (self._folder / "tests" / "command.sh").read_bytes()

        return await in_thread(write)


def _cause(build_error: str) -> str:
    """The tool's own complaint, without Docker's repeat of the command."""
    lines = [line.strip() for line in build_error.splitlines() if "bash -ec" not in line]
    complaints = [line for line in lines if re.search(r"ERROR: |error: |No module named", line)]
    return (complaints or lines)[-1][:200]
