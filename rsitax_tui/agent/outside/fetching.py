"""Gets the makers' Linux builds of agents with the user's own npm, and keeps them in our cache.

Nothing that is downloaded runs here, not even a package's install script.
"""

import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import cache_folder
from rsitax_tui.core.platforms import Platform
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.protocol import Progress

_VERSION = re.compile(r"\d+(\.\d+)+(-[\w.-]+)?")
_SHOWN_CHARACTERS = 600


@dataclass(frozen=True)
class Release:
    """How an agent is published. A package's name may hold `{version}`, `{arch}`, `{musl}` and `{cpu}`."""

    name: str
    main_package: str
    """Its latest version is the one that is fetched."""
    packages: tuple[str, ...]
    launch: tuple[str, ...]
    """Patterns below `node_modules`, for its runtime if it needs one, and then its program."""
    helpers: dict[str, str] = field(default_factory=dict)
    """Patterns for the programs that its description `needs`."""
    runs_on_musl: bool = True

    @property
    def folder(self) -> Path:
        """It has a folder for each version, with one for each platform inside."""
        return cache_folder() / "agents" / self.name

    def packages_for(self, platform: Platform, version: str) -> list[str]:
        """Raises InputError if nothing is published for the platform."""
        if platform.architecture not in ("x64", "arm64"):
            raise InputError(f"There is no build of {self.name} for {platform}, only for x64 and arm64.")
        if platform.musl and not self.runs_on_musl:
            raise InputError(
                f"There is no build of {self.name} to fetch for {platform}, since its Node needs glibc. "
                "Use an image that is not Alpine, or another agent."
            )
        values = {
            "version": version,
            "arch": platform.architecture,
            "musl": "-musl" if platform.musl else "",
            # The other x64 build needs AVX2, which an emulated processor may lack.
            "cpu": "-baseline" if platform.architecture == "x64" else "",
        }
        return [package.format(**values) for package in self.packages]


# By the first word of a description's command, so that a user's edited copy gets the same builds.
RELEASES = {
    "claude": Release(
        "claude-code",
        "@anthropic-ai/claude-code",
        packages=("@anthropic-ai/claude-code-linux-{arch}{musl}@{version}",),
        launch=("@anthropic-ai/claude-code-linux-*/claude",),
    ),
    "codex": Release(
        "codex",
        "@openai/codex",
        packages=("@openai/codex@{version}-linux-{arch}",),
        launch=("@openai/codex/vendor/*/bin/codex",),
    ),
    "opencode": Release(
        "opencode",
        "opencode-ai",
        packages=("opencode-linux-{arch}{cpu}{musl}@{version}", "@vscode/ripgrep-linux-{arch}@1"),
        launch=("opencode-linux-*/bin/opencode",),
        helpers={"rg": "@vscode/ripgrep-linux-*/bin/rg"},
    ),
    "pi": Release(
        "pi",
        "@earendil-works/pi-coding-agent",
        packages=("@earendil-works/pi-coding-agent@{version}", "node-linux-{arch}@22"),
        launch=("node-linux-*/bin/node", ".bin/pi"),
        runs_on_musl=False,
    ),
}


def fetch_build(release: Release, platform: Platform, tell: Progress) -> Path:
    """The folder of the latest build. It appears whole or not at all. Raises InputError."""
    release.packages_for(platform, "latest")
    try:
        release.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=release.folder) as scratch:
            partial = Path(scratch) / "build"
            partial.mkdir()
            version = _latest_version(release, partial)
            folder = release.folder / version / str(platform)
            if not is_whole(release, folder):
                packages = release.packages_for(platform, version)
                tell(f"Fetching {' and '.join(packages)} with npm. It can take a few minutes.")
                _install(packages, platform, partial)
                if not is_whole(release, partial):
                    raise InputError(f"{packages[0]} does not hold the programs that we expect in it.")
                shutil.rmtree(folder, ignore_errors=True)
                folder.parent.mkdir(exist_ok=True)
                partial.rename(folder)
    except OSError as error:
        raise InputError(f"Could not fetch {release.name} into {release.folder}: {error.strerror}.") from None
    return folder


def program_in(build: Path, pattern: str) -> Path | None:
    return next((path.resolve() for path in (build / "node_modules").glob(pattern) if path.is_file()), None)


def is_whole(release: Release, build: Path) -> bool:
    return all(program_in(build, pattern) for pattern in (*release.launch, *release.helpers.values()))


def _latest_version(release: Release, folder: Path) -> str:
    version = _npm(["view", f"{release.main_package}@latest", "version"], folder).strip().strip('"')
    if not _VERSION.fullmatch(version):
        raise InputError(f"npm names no version of {release.main_package}. Check `npm config get registry`.")
    return version


def _install(packages: list[str], platform: Platform, folder: Path) -> None:
    libc = "musl" if platform.musl else "glibc"
    # Without --force, npm refuses a package for another system than this one.
    target = ["--force", "--os=linux", f"--cpu={platform.architecture}", f"--libc={libc}"]
    _npm(["install", "--ignore-scripts", "--no-audit", "--no-fund", *target, *packages], folder)


def _npm(arguments: list[str], folder: Path) -> str:
    """It has the user's own settings, such as their registry, and none of the project that they are in."""
    if not (npm := shutil.which("npm")):
        raise InputError("Fetching an agent needs `npm`, and there is none on PATH. Install Node.js.")
    here = [f"--prefix={folder}", "--global=false", "--loglevel=error", "--update-notifier=false"]
    done = subprocess.run([npm, *arguments, *here], cwd=folder, input=b"", capture_output=True)
    if done.returncode != 0:
        said = one_line(done.stderr.decode(errors="replace").replace("npm error", ""))
        raise InputError(f"`npm {arguments[0]}` failed: {said[:_SHOWN_CHARACTERS]}")
    return done.stdout.decode(errors="replace")
