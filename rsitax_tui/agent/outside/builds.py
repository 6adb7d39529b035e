"""Chooses the copy of an agent that a run uses: the installed one if it can run, or else a fetched one."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from rsitax_tui.agent.outside.description import Description, read_description
from rsitax_tui.agent.outside.fetching import RELEASES, Release, is_whole, program_in
from rsitax_tui.agent.outside.installed import InstalledAgent, fetched_agent, find_agent, version_numbers
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.platforms import Expected, Platform


@dataclass(frozen=True)
class Builds:
    installed: InstalledAgent | None
    fetched: tuple[InstalledAgent, ...]
    """One for each version, the newest first."""
    why_not_installed: str = ""

    def choose(self, sandbox: str, expected: Collection[Expected], used_before: str = "") -> InstalledAgent:
        """One that runs in all the sandboxes. `used_before` is a digest. Raises InputError with the fix."""
        if sandbox == "host" and sys.platform != "linux":
            if not self.installed:
                raise InputError(f"{self.why_not_installed} A fetched build needs --sandbox docker.")
            return self.installed
        copies = [*filter(None, [self.installed]), *self.fetched]
        if sandbox == "docker" and self.installed and self.fetched and self.installed.borrows_libraries():
            copies = [*self.fetched, self.installed]
        fitting = [copy for copy in copies if not _lacking(copy, expected)]
        # A run goes on with its own copy, even if what we foresee of an image speaks against it.
        own = [copy for copy in fitting or copies if copy.digest == used_before]
        if own or fitting:
            return (own or fitting)[0]
        first = copies[0]
        # One version serves the whole run, so a fetched one must cover every image.
        lacking = _lacking(self.fetched[0], expected) if self.fetched else {each[0] for each in expected}
        misfit = first.misfit(min(_lacking(first, expected)))
        raise InputError(f"{misfit} {how_to_get(first.description, lacking)}")


def find_builds(source: str) -> Builds:
    """`source` comes from `source_of`. Raises InputError if there is none."""
    release = release_of(read_description(source))
    fetched = _fetched(source, release) if release else ()
    try:
        return Builds(find_agent(source), fetched)
    except InputError as error:
        if fetched:
            return Builds(None, fetched, str(error))
        if not release:
            raise
        fix = f"Or get a Linux build with `rsitax-tui agents fetch {release.name}`."
        raise type(error)(f"{error} {fix}") from None


def release_of(description: Description) -> Release | None:
    return RELEASES.get(description.command[0])


def how_to_get(description: Description, platforms: Collection[Platform]) -> str:
    """A sentence on how to come by builds for these platforms."""
    names = sorted(map(str, platforms))
    if not (release := release_of(description)):
        return f"Name a build for {' and '.join(names)} in its description."
    try:
        for platform in platforms:
            release.packages_for(platform, "latest")
    except InputError as unpublished:
        return str(unpublished)
    options = "".join(f" --platform {name}" for name in names)
    return f"Get a build that runs there with `rsitax-tui agents fetch {release.name}{options}`."


def _lacking(agent: InstalledAgent, expected: Collection[Expected]) -> set[Platform]:
    return {platforms[0] for platforms in expected if all(map(agent.misfit, platforms))}


def _fetched(source: str, release: Release) -> tuple[InstalledAgent, ...]:
    agents = []
    for version in sorted(release.folder.glob("[0-9]*"), key=lambda path: version_numbers(path.name)):
        folders = [folder for folder in sorted(version.glob("linux-*")) if is_whole(release, folder)]
        if builds := [_build(source, release, folder) for folder in folders]:
            agents.append(replace(builds[0], other_builds=tuple(builds[1:])))
    return tuple(reversed(agents))


def _build(source: str, release: Release, folder: Path) -> InstalledAgent:
    launch = tuple(path for pattern in release.launch if (path := program_in(folder, pattern)))
    helpers = {name: program_in(folder, pattern) for name, pattern in release.helpers.items()}
    return fetched_agent(source, folder.parent.resolve(), launch, helpers)
