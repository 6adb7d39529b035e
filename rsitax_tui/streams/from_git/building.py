"""Keeps each commit whose tests fail before it and pass after it, and writes the stream."""

import json
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.streams.checking import in_parallel
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Commit, Repository, TreeEntry
from rsitax_tui.streams.from_git.trial import CommitTrial, CommitVerdict, require_known_tests
from rsitax_tui.streams.from_git.writing import is_left_out
from rsitax_tui.streams.git import GitFailed
from rsitax_tui.streams.manifest import MANIFEST

_SLUG_LENGTH = 32
_NAMED_AT_MOST = 5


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
        require_known_tests(repository, newest_tree, options)
        notes = _left_out_note(newest_tree, options)
        provider = await _open_provider(options)
        for note in notes:
            announce(note)
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as scratch:

                async def judge(commit: Commit) -> CommitVerdict:
                    verdict = await CommitTrial(
                        repository, commit, options, Path(scratch) / commit.id, provider, progress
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
    except GitFailed as failure:
        raise InputError(f"Cannot read {options.repo}: {failure}") from None
    return verdicts


async def _open_provider(options: FromGitOptions) -> Provider:
    if options.portable and options.sandbox == "auto":
        # Portable tasks need no image, so none is built where bubblewrap works.
        with suppress(InputError):
            return await open_provider("bubblewrap", simulated=False, portable=True)
    return await open_provider(options.sandbox, simulated=False, portable=options.portable)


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
