"""Searches a repository's history for commits that make fair tasks, and adds them to a stream."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import repository_of, typed_path
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.checking import in_parallel
from rsitax_tui.streams.from_git.fairness import only_required, what_tests_need
from rsitax_tui.streams.from_git.growing import GrowingStream
from rsitax_tui.streams.from_git.instruction import description_of
from rsitax_tui.streams.from_git.left_out import agent_paths, left_out_note
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Commit, Repository
from rsitax_tui.streams.from_git.saved import stream_to_add_to
from rsitax_tui.streams.from_git.trial import CommitTrial, CommitVerdict, require_known_tests
from rsitax_tui.streams.from_git.writing import Dropped, test_matcher
from rsitax_tui.streams.git import GitFailed

MAX_FAILURES_IN_A_ROW = 12
"""Far enough back, a project's tests no longer work with today's tools, and each try takes minutes."""

_LFS_POINTER = "version https://git-lfs.github.com/spec/v1"
_SHALLOW = "this is a shallow clone, which lacks its parent. Get the history with 'git fetch --unshallow'"


@dataclass(frozen=True)
class Tally:
    """How far the search is."""

    folder: Path
    tasks: int
    """In the stream, with those of earlier runs."""
    wanted: int | None
    made: int = 0
    tried: int = 0
    """Commits. Both counts are of this run alone."""


Decided = Callable[[CommitVerdict, Tally], None]


async def build_stream(
    options: FromGitOptions, decided: Decided, announce: Progress, progress: Progress
) -> Tally:
    """Cancel it at any time: the stream holds every task that `decided` has been told of."""
    if options.portable and (options.image or options.setup):
        raise InputError(
            "A portable task has no image and no set-up. Leave out --portable, or those options."
        )
    repo = typed_path(options.repo).resolve()
    out = typed_path(options.out).resolve() if options.out else None
    out = out or stream_to_add_to(repository_of(repo) or repo, options)
    repository = Repository(repo)
    try:
        commits = await in_thread(lambda: repository.commits(options))
        tree, _ = await in_thread(lambda: repository.tree(commits[-1].id))
        require_known_tests(repository, tree, options)
        notes = left_out_note(agent_paths(repository, tree, options, test_matcher(options)))
        stream = GrowingStream(out, repository, options, notes)
        with stream.opened():
            provider = await _open_provider(options)
            try:
                for note in notes:
                    announce(note)
                if stream.paths:
                    announce(f"{out} has {counted(len(stream.paths), 'task')}. Only other commits are tried.")
                search = _Search(repository, options, stream, provider, decided, progress)
                return await search.through(commits, announce)
            finally:
                await provider.close()
    except OSError as error:
        raise InputError(f"Cannot write the stream to {out}: {error}") from None
    except GitFailed as failure:
        raise InputError(f"Cannot read {options.repo}: {failure}") from None


async def _open_provider(options: FromGitOptions) -> Provider:
    if options.portable and options.sandbox == "auto":
        # Portable tasks need no image, so none is built where bubblewrap works.
        with suppress(InputError):
            return await open_provider("bubblewrap", simulated=False, portable=True)
    return await open_provider(options.sandbox, simulated=False, portable=options.portable)


class _Search:
    def __init__(
        self,
        repository: Repository,
        options: FromGitOptions,
        stream: GrowingStream,
        provider: Provider,
        decided: Decided,
        progress: Progress,
    ) -> None:
        self._repository, self._options, self._stream = repository, options, stream
        self._provider, self._decided, self._progress = provider, decided, progress
        self._tally = Tally(stream.folder, len(stream.paths), options.wanted_tasks)
        self._failures_in_a_row = 0

    async def through(self, commits: list[Commit], announce: Progress) -> Tally:
        """Newest first. Commits under trial count as found, so `--parallel` never changes what is taken."""
        waiting, wanted = list(commits), self._options.wanted_tasks
        found = 0

        def is_hopeless() -> bool:
            return bool(wanted) and self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW

        async def work(_: int) -> None:
            nonlocal found
            while waiting and found != wanted and not is_hopeless():
                commit = waiting.pop()
                found += 1
                if self._is_new(commit):
                    await self._try(commit)
                found -= not self._stream.has_task(commit.id)

        await in_parallel(work, range(self._options.parallel), self._options.parallel)
        if waiting and is_hopeless():
            announce(
                f"The search ends here, since the tests of {MAX_FAILURES_IN_A_ROW} commits in a row did not "
                "work. To try older ones, name them with --last or --range."
            )
        return self._tally

    def _is_new(self, commit: Commit) -> bool:
        """A commit that the user names gets another try."""
        record = self._stream.record
        if self._options.commits:
            return not self._stream.has_task(commit.id)
        return commit.id not in record.tasks and commit.id not in record.dropped

    async def _try(self, commit: Commit) -> None:
        repository, stream, folder = self._repository, self._stream, self._stream.trials / commit.id
        try:
            needs = await in_thread(lambda: self._needs(commit))
        except (Dropped, GitFailed) as dropped:
            verdict = CommitVerdict(commit, False, str(dropped))
        else:
            trial = CommitTrial(repository, commit, self._options, folder, self._provider, self._show)
            verdict = await trial.verdict()
        if verdict.kept:
            required = (folder / "tests" / "required.txt").read_text(encoding="utf-8", errors="replace")
            with (folder / "instruction.md").open("a", encoding="utf-8", errors="replace") as instruction:
                instruction.write(only_required(needs, required))
            stream.add(commit, folder)
            self._failures_in_a_row = 0
        elif verdict.failed:
            lacking = await in_thread(lambda: _what_tasks_lack(repository, commit))
            verdict = replace(verdict, reason=verdict.reason + lacking)
            self._failures_in_a_row += 1
        # The history may be fetched or the network come back, and then this commit deserves another try.
        if not (verdict.kept or verdict.failed == "install" or verdict.reason == _SHALLOW):
            stream.drop(commit, verdict.reason)
        made, tried = self._tally.made + verdict.kept, self._tally.tried + 1
        self._tally = replace(self._tally, tasks=len(stream.paths), made=made, tried=tried)
        self._decided(verdict, self._tally)

    def _needs(self, commit: Commit) -> str:
        """What its instruction must add to be fair. Raises Dropped before anything is built."""
        repository, is_test = self._repository, test_matcher(self._options)
        if commit.parent is None:
            raise Dropped(_SHALLOW if repository.is_shallow() else "it has no parent")
        changes = repository.changes(commit)
        if not (description := description_of(repository, commit, changes)):
            return ""
        change = repository.change_digest(commit)
        for other, task in dict(self._stream.record.tasks).items():
            if task.change == change and other != commit.id:
                raise Dropped(f"it makes the same change as {other[:8]}, which is a task already")
        left_out = agent_paths(repository, repository.tree(commit.parent)[0], self._options, is_test)
        return what_tests_need(repository, commit, is_test, description, left_out)

    def _show(self, line: str) -> None:
        tally = self._tally
        of_wanted = f" of {tally.wanted:,}" if tally.wanted and tally.tasks < tally.wanted else ""
        self._progress(f"Tasks: {tally.tasks:,}{of_wanted}. Commits tried: {tally.tried:,}. {line}")


def _what_tasks_lack(repository: Repository, commit: Commit) -> str:
    """What a checkout has and a task has not, which may be why its tests fail."""
    submodules = [entry.path for entry in repository.tree(commit.id)[0] if entry.is_submodule]
    pointers = repository.files_holding(commit.id, _LFS_POINTER)
    lacking = [f"the submodule {path} is empty" for path in submodules[:2]]
    lacking += [f"{path} is only a pointer to Git LFS" for path in pointers[:2]]
    return f"; the cause may be that in a task {' and '.join(lacking)}" if lacking else ""
