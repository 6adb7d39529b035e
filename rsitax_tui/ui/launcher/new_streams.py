"""Brings a stream onto this machine: fetches a benchmark, or makes tasks of a repository's commits.

What does the work is imported only when it is asked for, so that the launcher's first frame need not wait.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import repository_of, typed_path
from rsitax_tui.core.text import one_line
from rsitax_tui.core.userfiles import validated
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.listing import Listing, find_listing
from rsitax_tui.ui.base import BaseApp
from rsitax_tui.ui.dialogs import YES_NO, Field, FormDialog, confirm, show_problem
from rsitax_tui.ui.progress import ProgressDialog

if TYPE_CHECKING:
    from rsitax_tui.streams.from_git.building import Tally
    from rsitax_tui.streams.from_git.options import FromGitOptions
    from rsitax_tui.streams.from_git.trial import CommitVerdict

_MOST_CHARACTERS_OF_A_REASON = 200
_ABOUT_TASKS = "A recent commit becomes a task if its tests fail before it and pass after it."
_FROM_PROJECT = "found from the project"
_FIELDS = (
    Field("repo", "repository", help="A git repository on this machine. Nothing in it is changed."),
    Field("tasks", "tasks", help="Stop at so many. No model is called.", placeholder="20"),
    Field(
        "test",
        "test",
        help="The command that runs the tests. Not needed with pip, uv, npm, pnpm, Go or Cargo.",
        placeholder=_FROM_PROJECT,
    ),
    Field("image", "image", help="The Docker image to start from.", placeholder=_FROM_PROJECT),
    Field("setup", "setup", help="A command that runs while the image is built.", placeholder=_FROM_PROJECT),
    Field("network", "network", help="With a network, the agent may find the answer.", choices=YES_NO),
    Field("portable", "portable", help="The tests need only bash, git and python3.", choices=YES_NO),
)


class Fetching(ProgressDialog[Listing]):
    def __init__(self, listing: Listing) -> None:
        super().__init__(f"Fetching {listing.name}", "Connecting")
        self._listing = listing

    async def work(self) -> Listing:
        await in_thread(self._fetch)
        return self._listing

    def _fetch(self) -> None:
        from rsitax_tui.streams.fetching import fetch_tasks

        def progress(line: str) -> None:
            # A thread cannot be cancelled from outside, so it ends when it next has news.
            if self.cancelled:
                raise asyncio.CancelledError
            self.progress(line)

        fetch_tasks(self._listing, self.announce, progress)


def ask_to_fetch(app: BaseApp, stream: str, then: Callable[[], object]) -> None:
    """Calls `then` once the stream's tasks are here."""
    try:
        listing = find_listing(stream)
    except InputError as error:
        show_problem(app, "The stream cannot be read", str(error))
        return

    def fetch() -> None:
        app.push_screen(Fetching(listing), ended)

    def ended(outcome: Listing | InputError | None) -> None:
        if isinstance(outcome, InputError):
            app.call_later(confirm, app, f"{listing.name} was not fetched", str(outcome), "Try again", fetch)
        elif outcome:
            then()

    confirm(app, f"Fetch {listing.name}", _what_is_fetched(listing), "Fetch", fetch)


def _what_is_fetched(listing: Listing) -> str:
    source, images = listing.download, listing.images
    assert source, "Every other stream is ready."
    size = f" Size: {source.size}." if source.size else ""
    later = f"\nA run downloads each image when it needs it: {images.size}." if images and images.size else ""
    return f"{counted(len(listing.paths), 'task')} from {source.git or source.dataset}.{size}{later}"


class Building(ProgressDialog["Tally"]):
    def __init__(self, options: "FromGitOptions") -> None:
        text = "Each commit's tests are run, which takes a while. Cancelling keeps the tasks made so far."
        super().__init__(f"Making tasks of {typed_path(options.repo).name}", "Reading the history", text)
        self._options = options
        self.so_far: Tally | None = None
        self._dropped: list[CommitVerdict] = []

    async def work(self) -> "Tally":
        from rsitax_tui.streams.from_git.building import build_stream

        tally = await build_stream(self._options, self._decided, self.announce, self.progress)
        if not tally.tasks:
            raise InputError(f"No task came of {counted(tally.tried, 'commit')}. {self._main_reason()}")
        return tally

    def _decided(self, verdict: "CommitVerdict", tally: "Tally") -> None:
        self.so_far, commit = tally, verdict.commit.id[:8]
        if verdict.kept:
            self.announce(f"kept    {commit} {verdict.commit.subject}")
        else:
            self._dropped.append(verdict)
            self.announce(f"dropped {commit} {verdict.reason}")

    def _main_reason(self) -> str:
        """Tests that did not work say what to change in the form, and commits without tests do not."""
        telling = [verdict for verdict in self._dropped if verdict.failed] or self._dropped
        for reason, count in Counter(verdict.reason for verdict in telling).most_common(1):
            return f"For {count:,}, {one_line(reason)[:_MOST_CHARACTERS_OF_A_REASON].rstrip('.')}."
        return ""


def ask_for_repository(
    app: BaseApp, then: Callable[[Path, Path], object], repository: Path | None, text: str = ""
) -> None:
    """Makes a stream, and calls `then` with it and its repository. A failure keeps what was typed."""
    from rsitax_tui.streams.from_git.options import FromGitOptions

    typed = {"repo": str(repository or "")}

    def ask(text: str, *, failed: bool = False) -> None:
        fields = [replace(field, value=typed.get(field.name, "")) for field in _FIELDS]
        title = "No stream was made" if failed else "A stream from a repository"
        app.push_screen(FormDialog(title, fields, accept, text).set_class(failed, "-problem"), build)

    def accept(values: dict[str, str]) -> FromGitOptions:
        typed.update(values)
        given = {name: value for name, value in values.items() if value} | {"repo": _repository_in(values)}
        return validated(FromGitOptions, given, "The stream")

    def build(options: FromGitOptions | None) -> None:
        if not options:
            return
        building = Building(options)

        def ended(outcome: "Tally | InputError | None") -> None:
            if isinstance(outcome, InputError):
                app.call_later(ask, str(outcome), failed=True)
            elif (tally := outcome or building.so_far) and tally.tasks:
                app.call_later(then, tally.folder, Path(options.repo))

        app.call_later(app.push_screen, building, ended)

    ask(text or _ABOUT_TASKS)


def _repository_in(values: Mapping[str, str]) -> str:
    """Its top, whichever folder of it is named. Raises InputError."""
    if not values["repo"]:
        raise InputError("Type the path of a repository, or press escape.")
    try:
        folder = typed_path(values["repo"]).resolve()
        if folder.is_dir():
            return str(repository_of(folder) or folder)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {values['repo']}: {error}") from None
    raise InputError(f"There is no folder {values['repo']}. A repository elsewhere must be cloned first.")
