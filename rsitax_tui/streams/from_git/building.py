"""Keeps each commit whose tests fail before it and pass after it, and writes the stream."""

import json
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.checking import in_parallel
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.python import INSTALL_PYTEST, has_python_tests, install_command
from rsitax_tui.streams.from_git.repository import Commit, Repository, TreeEntry
from rsitax_tui.streams.from_git.results import Results, run_tests, why_kept, write_requirements
from rsitax_tui.streams.from_git.writing import Dropped, is_left_out, write_task
from rsitax_tui.streams.git import GitFailed
from rsitax_tui.streams.harbor.task import HarborTask
from rsitax_tui.streams.manifest import MANIFEST

_SLUG_LENGTH = 32
_NAMED_AT_MOST = 5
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


class _NoPytest(Exception):
    """Ends the whole command, since every other commit would be dropped for the same reason."""


async def build_stream(
    options: FromGitOptions, decided: Callable[[CommitVerdict], None], announce: Progress, progress: Progress
) -> list[CommitVerdict]:
    """The stream appears in `options.out` whole or not at all."""
    if options.portable and (options.image or options.setup):
        raise InputError(
            "A portable task has no image and no set-up. Leave out --portable, or those options."
        )
    out = typed_path(options.out).resolve()
    repository = Repository(typed_path(options.repo))
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} exists and is not an empty folder. Choose another --out.")
        commits = repository.commits(options)
        newest_tree, _ = repository.tree(commits[-1].id)
        if not (options.test or has_python_tests(newest_tree)):
            raise InputError(
                f"{repository.name} has no Python tests, so say how its tests are run. "
                f"For example: {_usual_options(newest_tree)}"
            )
        notes = _left_out_note(newest_tree, options)
        provider = await _open_provider(options)
        for note in notes:
            announce(note)
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as scratch:

                async def judge(commit: Commit) -> CommitVerdict:
                    verdict = await _CommitTrial(
                        repository, commit, options, Path(scratch), provider, progress
                    ).verdict()
                    decided(verdict)
                    return verdict

                verdicts = await in_parallel(judge, commits, options.parallel)
                if kept := [verdict.commit for verdict in verdicts if verdict.kept]:
                    _publish(repository.name, kept, notes, Path(scratch), out, history=options.history)
        finally:
            await provider.close()
    except OSError as error:
        raise InputError(f"Cannot write the stream to {out}: {error}") from None
    except _NoPytest:
        advice = (
            "Leave out --portable, or name a runner, as in --test 'python3 -m unittest {tests}'."
            if options.portable
            else "Install it in --setup."
        )
        raise InputError(
            f"Without --test the tests are run with pytest, which the sandbox lacks. {advice}"
        ) from None
    except GitFailed as failure:
        raise InputError(f"Cannot read {options.repo}: {failure}") from None
    return verdicts


def _usual_options(tree: list[TreeEntry]) -> str:
    """Only an example: the version and the test runner are the project's to choose."""
    paths = {entry.path for entry in tree}
    return next(
        (options for name, options in _USUAL_OPTIONS.items() if name in paths), _USUAL_OPTIONS["go.mod"]
    )


async def _open_provider(options: FromGitOptions) -> Provider:
    if options.portable and options.sandbox == "auto":
        # Portable tasks need no image, so none is built where bubblewrap works.
        with suppress(InputError):
            return await open_provider("bubblewrap", simulated=False, portable=True)
    return await open_provider(options.sandbox, simulated=False, portable=options.portable)


class _CommitTrial:
    """Writes one commit as a task, and runs its tests after the commit and before it."""

    def __init__(
        self,
        repository: Repository,
        commit: Commit,
        options: FromGitOptions,
        scratch: Path,
        provider: Provider,
        progress: Progress,
    ) -> None:
        self._repository, self._commit, self._options = repository, commit, options
        self._folder, self._provider = scratch / commit.id, provider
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
                raise _NoPytest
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


def _left_out_note(tree: list[TreeEntry], options: FromGitOptions) -> list[str]:
    paths = (entry.path for entry in tree if is_left_out(entry, options))
    names = list(dict.fromkeys(re.sub(r"((?:^|/)\.(?!github/)[^/]+/).*", r"\1", path) for path in paths))
    listed = ", ".join(map(one_line, names[:_NAMED_AT_MOST])) + (
        " and more" if names[_NAMED_AT_MOST:] else ""
    )
    note = f"The repository's notes for coding agents are left out of the tasks: {listed}."
    return [note] if names else []


def _publish(
    name: str, commits: list[Commit], notes: list[str], scratch: Path, out: Path, *, history: bool
) -> None:
    stream = scratch / "stream"
    (stream / "tasks").mkdir(parents=True)
    digits = max(2, len(str(len(commits))))
    paths = [f"tasks/{number:0{digits}}-{_slug(commit)}" for number, commit in enumerate(commits, start=1)]
    for commit, path in zip(commits, paths, strict=True):
        (scratch / commit.id).rename(stream / path)
    title = one_line(name) or "repository"
    description = f"{counted(len(commits), 'commit')} from the history of {title}."
    listed = "".join(f'    "{path}",\n' for path in paths)
    (stream / MANIFEST).write_text(
        f"name = {_quoted(title)}\ndescription = {_quoted(description)}\n"
        f"chain_history = {json.dumps(history)}\nordered = true\n"
        f"notes = [{', '.join(map(_quoted, notes))}]\n\n"
        f"[[chain]]\nname = {_quoted(title)}\ntasks = [\n{listed}]\n",
        encoding="utf-8",
    )
    out.mkdir(exist_ok=True)
    for part in ("tasks", MANIFEST):
        shutil.move(stream / part, out / part)


def _slug(commit: Commit) -> str:
    plain = unicodedata.normalize("NFKD", commit.subject).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall(r"[a-z0-9]+", plain))
    return (f"{words}-"[: _SLUG_LENGTH + 1].rpartition("-")[0]) or commit.id[:8]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
