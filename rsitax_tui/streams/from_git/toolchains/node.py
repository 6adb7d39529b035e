"""JavaScript and TypeScript packages and workspaces, installed with pnpm or npm."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from rsitax_tui.streams.from_git.toolchains.base import (
    Layer,
    Project,
    Toolchain,
    by_folder,
    in_each,
    inside,
    table,
)

_NPM_LOCKS = ("package-lock.json", "npm-shrinkwrap.json")
_MANIFESTS = ("package.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", *_NPM_LOCKS, "yarn.lock")
_INSTALL_SETTINGS = (".npmrc", ".pnpmfile.*js", "*.patch")
_PNPM_BY_LOCK_VERSION = {"5": "7", "6": "8"}
_REPORT_OPTIONS = {
    "vitest": '--run --reporter=default --reporter=junit --outputFile.junit="$JUNIT_FILE"',
    "jest": '--reporters=default --reporters="$TEST_SCRIPTS/jest-junit.cjs" --ci',
    "mocha": '--reporter xunit --reporter-options output="$JUNIT_FILE"',
    "--test": "--test-reporter=spec --test-reporter-destination=stdout "
    '--test-reporter="$TEST_SCRIPTS/node-junit.cjs" --test-reporter-destination="$JUNIT_FILE"',
}
_RUNNER = re.compile(
    r"(?<![^\s/])_?(vitest|jest|mocha)(?:\.[cm]?js)?(?!\S)|\b(?:node|tsx)\b.* (--test)(?!\S)"
)
_OTHER_SCRIPT = re.compile(r"(?:npm|pnpm|yarn)(?: run)? (\S+)")
_BUILDS = re.compile(r"\b(build|compile|tsup)\b|^tsc\b(?!.*--noEmit)")


class Node(Toolchain):
    suffixes = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
    # Otherwise `pnpm run` could want the network.
    variables: ClassVar[Mapping[str, str]] = {
        "npm_config_manage_package_manager_versions": "false",
        "pnpm_config_verify_deps_before_run": "false",
    }
    keeps_versions_apart = False

    @classmethod
    def homes(cls, project: Project) -> list[str]:
        locked = [folder for name in ("pnpm-lock.yaml", *_NPM_LOCKS) for folder in project.folders_with(name)]
        return [*sorted(locked, key=len, reverse=True), *project.folders_with("package.json")]

    @property
    def image(self) -> str:
        asked = self.project.text(self.home, ".nvmrc") or self.project.text(self.home, ".node-version")
        major = re.match(r"v?(\d\d)\b", asked)
        return f"node:{major[1] if major else 22}"

    @property
    def is_locked(self) -> bool:
        return any(map(self._has, ("pnpm-lock.yaml", *_NPM_LOCKS)))

    def dependencies(self) -> Layer:
        """Install scripts wait for `install`, since the project's own need its files."""
        if self._has("pnpm-lock.yaml"):
            command = f"npm install --global --force pnpm@{self._pnpm()}; pnpm install --frozen-lockfile"
        else:
            command = "npm ci" if self.is_locked else "npm install --no-package-lock"
        return self._layer(f"export CI=1; {command} --ignore-scripts", *_MANIFESTS, *_INSTALL_SETTINGS)

    def install(self) -> str:
        """A script that fails, such as one that sets up git hooks, seldom matters to the tests."""
        rebuild = "pnpm rebuild --recursive" if self._has("pnpm-lock.yaml") else "npm rebuild"
        return f"{inside(self.home, f'CI=1 {rebuild}')} || true"

    def remove_releases(self) -> str:
        packages = (self._package(folder) for folder in self.project.folders_with("package.json", self.home))
        names = [package["name"] for package in packages if "name" in package and not package.get("private")]
        # A workspace's own packages are links, which stay.
        paths = (shlex.quote(f"*/node_modules/{name}") for name in names)
        removals = [f"find . -type d -path {path} -prune -exec rm -rf {{}} +" for path in paths]
        caches = 'rm -rf "$(npm config get cache 2>/dev/null)/_cacache" "$(pnpm store path 2>/dev/null)"'
        return "\n".join([*removals, caches])

    def test_command(self, only: Sequence[str] | None) -> str:
        """The runner as the project's scripts call it, without the linters that they also run."""
        scripts = self._test_scripts()
        files = by_folder(only, list(scripts)) if only else {folder: [] for folder in scripts}
        if not files:
            return inside(self.home, "CI=1 npm test")
        commands = {folder: _reporting(scripts[folder], folder, names) for folder, names in files.items()}
        if self.home not in scripts:
            # The packages may import what the workspace builds before it calls their scripts.
            top = table(self._package(self.home), "scripts")
            if builds := [*filter(_BUILDS.search, [*_steps(top, "pretest"), *_steps(top, "test")])]:
                commands = {self.home: "; ".join(builds), **commands}
        programs = f'"$PWD"/{shlex.quote(f"./{self.home}")}/node_modules/.bin'
        return f"export CI=1 PATH=./node_modules/.bin:{programs}:$PATH\n{in_each(commands)}"

    def _test_scripts(self) -> dict[str, list[str]]:
        """By folder: the one at the top, or else each package's own."""
        folders = self.project.folders_with("package.json", self.home)
        scripts = {folder: steps for folder in folders if (steps := _test_steps(self._package(folder)))}
        if self.home in scripts:
            return {self.home: scripts[self.home]}
        installed = table(self._package(self.home), "devDependencies")
        return scripts or next(({self.home: [name]} for name in _REPORT_OPTIONS if name in installed), {})

    def _package(self, folder: str) -> dict[str, Any]:
        return self.project.settings(folder, "package.json")

    def _pnpm(self) -> str:
        if named := re.match(r"pnpm@(\d[\w.-]*)", str(self._package(self.home).get("packageManager"))):
            return named[1]
        lock = re.match(r"lockfileVersion: '?(\d+)", self.project.text(self.home, "pnpm-lock.yaml"))
        return _PNPM_BY_LOCK_VERSION.get(lock[1] if lock else "", "10")


def _test_steps(package: dict[str, Any]) -> list[str]:
    """The steps that build what is tested, and last the one that starts a runner which we know."""
    scripts = table(package, "scripts")
    for name in ("test", "test:unit"):
        builds: list[str] = []
        for step in [*_steps(scripts, f"pre{name}"), *_steps(scripts, name)]:
            if _RUNNER.search(step):
                return [*builds, step]
            if _BUILDS.search(step):
                builds.append(step)
    return []


def _steps(scripts: dict[str, Any], name: str) -> Iterator[str]:
    others = {other: script for other, script in scripts.items() if other != name}
    for step in map(str.strip, str(scripts.get(name, "")).split("&&")):
        called = _OTHER_SCRIPT.fullmatch(step)
        if called and called[1] in others and not _BUILDS.search(step):
            yield from _steps(others, called[1])
        else:
            yield step


def _reporting(steps: Sequence[str], folder: str, files: Sequence[str]) -> str:
    """These steps, with the runner made to write JUnit XML."""
    # Vitest refuses a second --run.
    call = re.sub(r" --(watch\S*|run(?!\S))", "", steps[-1])
    runner = _RUNNER.search(call)
    assert runner
    options = _REPORT_OPTIONS[runner[1] or runner[2]]
    # Node takes what follows a file's name for another.
    place = runner.end() if runner[2] else len(call)
    call = f"{call[:place]} {options}{call[place:]} {shlex.join(files)}".rstrip()
    report = shlex.quote(f"report-{folder.replace('/', '-')}.xml")
    return "; ".join([f'export JUNIT_FILE="$TEST_REPORTS"/{report}', *steps[:-1], call])
