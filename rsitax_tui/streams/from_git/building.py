"""Keeps each commit whose tests fail before it and pass after it, and writes the stream."""

import json
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.checking import in_parallel, started
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Commit, Repository
from rsitax_tui.streams.from_git.writing import Dropped, write_task
from rsitax_tui.streams.git import GitFailed
from rsitax_tui.streams.harbor.task import HarborTask
from rsitax_tui.streams.manifest import MANIFEST

_MAX_RESULT_BYTES = 64 * 1024 * 1024
_SLUG_LENGTH = 32


@dataclass(frozen=True)
class CommitVerdict:
    commit: Commit
    kept: bool
    reason: str


@dataclass(frozen=True)
class _Results:
    succeeded: bool
    passed: frozenset[bytes]
    last_output: str


async def build_stream(
    options: FromGitOptions, decided: Callable[[CommitVerdict], None], progress: Progress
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
        provider = await open_provider(options.sandbox, simulated=False, portable=options.portable)
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as scratch:

                async def judge(commit: Commit) -> CommitVerdict:
                    verdict = await _judge(repository, commit, options, Path(scratch), provider, progress)
                    decided(verdict)
                    return verdict

                verdicts = await in_parallel(judge, commits, options.parallel)
                if kept := [verdict.commit for verdict in verdicts if verdict.kept]:
                    _publish(repository.name, kept, Path(scratch), out)
        finally:
            await provider.close()
    except OSError as error:
        raise InputError(f"Cannot write the stream to {out}: {error}") from None
    except GitFailed as failure:
        raise InputError(f"Cannot read {options.repo}: {failure}") from None
    return verdicts


async def _judge(
    repository: Repository,
    commit: Commit,
    options: FromGitOptions,
    scratch: Path,
    provider: Provider,
    progress: Progress,
) -> CommitVerdict:
    folder = scratch / commit.id

    def tell(line: str) -> None:
        progress(f"{commit.id[:8]}: {line}")

    try:
        await in_thread(lambda: write_task(repository, commit, options, folder))
        task = HarborTask(folder)
        after = await _run_tests(task, provider, tell, solved=True)
        if not (after.succeeded or after.passed):
            raise Dropped(f"its tests fail after it: {after.last_output}")
        before = await _run_tests(task, provider, tell, solved=False)
        reason = _why_kept(before, after)
    except (Dropped, InputError, GitFailed, FileExistsError) as dropped:
        shutil.rmtree(folder, ignore_errors=True)
        return CommitVerdict(commit, False, str(dropped).replace(f"{folder}/", ""))
    if after.passed - before.passed:
        (folder / "tests" / "required.txt").write_bytes(
            b"".join(name + b"\n" for name in sorted(after.passed))
        )
    return CommitVerdict(commit, True, reason)


def _why_kept(before: _Results, after: _Results) -> str:
    if fixed := after.passed - before.passed:
        others = "" if after.succeeded else "; some that still fail are not required"
        kept = len(after.passed - fixed)
        return f"it makes {counted(len(fixed), 'test')} pass, and keeps {kept:,} passing{others}"
    if before.succeeded:
        raise Dropped("its tests pass before it too")
    if not after.succeeded:
        raise Dropped(f"the tests that fail before it fail after it too: {after.last_output}")
    return "the test command fails before it and succeeds after it"


async def _run_tests(task: HarborTask, provider: Provider, progress: Progress, *, solved: bool) -> _Results:
    moment = "after" if solved else "before"
    async with started(task, provider, progress) as sandbox:
        progress(f"running the tests {moment} the commit")
        if solved:
            await task.solve(sandbox)
        grade = await task.grade(sandbox, provider, progress)
        if grade.error:
            raise Dropped(
                f"its tests gave no result {moment} it. {grade.error} {_last_lines(grade.log)}".strip()
            )
        try:
            passed = await sandbox.download(sandbox.locate("/logs/verifier/passed.txt"), _MAX_RESULT_BYTES)
        except ValueError as error:
            raise Dropped(f"it has too many tests: {error}") from None
    return _Results(grade.solved, frozenset((passed or b"").splitlines()), _last_lines(grade.log))


def _last_lines(log: str) -> str:
    lines = [line for line in log[-4000:].splitlines() if line.strip()]
    return " | ".join(one_line(line).strip("=! ")[:160] for line in lines[-2:]) or "no output"


def _publish(name: str, commits: list[Commit], scratch: Path, out: Path) -> None:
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
        f"name = {_quoted(title)}\ndescription = {_quoted(description)}\nchain_history = true\n\n"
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
