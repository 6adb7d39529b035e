"""Rust packages and workspaces."""

import posixpath
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from rsitax_tui.streams.from_git.toolchains.base import (
    Layer,
    Project,
    Toolchain,
    by_folder,
    in_each,
    inside,
    table,
    tables,
)

# Without doc tests, which are part of the solution, and whose names hold line numbers.
_TEST = "cargo test --offline --tests --no-fail-fast"
_COMPILE = "cargo test --offline --tests --workspace --no-run --quiet || true"
_TARGET_FOLDERS = {"lib": "src", "bin": "src/bin", "test": "tests", "bench": "benches", "example": "examples"}
_MANIFESTS = ("Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml", ".cargo/config*")


class Cargo(Toolchain):
    suffixes = (".rs",)
    variables: ClassVar[Mapping[str, str]] = {"CARGO_TARGET_DIR": "/opt/target"}

    @classmethod
    def homes(cls, project: Project) -> list[str]:
        return project.folders_with("Cargo.toml")

    @property
    def image(self) -> str:
        return "rust:1.95"

    @property
    def is_locked(self) -> bool:
        return self._has("Cargo.lock")

    def dependencies(self) -> Layer:
        """With empty targets, Cargo compiles only the dependencies."""
        stubs = dict.fromkeys(self._targets(), "fn main() {}\n")
        return self._layer(f"cargo fetch; {_COMPILE}", *_MANIFESTS, stubs=stubs)

    def install(self) -> str:
        """Cargo goes by dates, and would take the empty targets for newer than the real ones."""
        return "find . -name '*.rs' -type f -exec touch {} +"

    def remove_releases(self) -> str:
        manifests = (self.project.settings(folder, "Cargo.toml") for folder in self._packages())
        names = filter(None, (table(manifest, "package").get("name") for manifest in manifests))
        registry = '"${CARGO_HOME:-$HOME/.cargo}"/registry'
        return "\n".join(f"rm -rf {registry}/*/*/{shlex.quote(str(name))}-[0-9]*.*.*" for name in names)

    def test_command(self, only: Sequence[str] | None) -> str:
        if only:
            return in_each(dict.fromkeys(by_folder(only, self._packages()), _TEST))
        return inside(self.home, f"{_TEST} --workspace")

    def _packages(self) -> list[str]:
        return self.project.folders_with("Cargo.toml", self.home)

    def _targets(self) -> Iterator[str]:
        """The files without which Cargo refuses a manifest."""
        for manifest in self.project.named("Cargo.toml", below=self.home):
            settings = self.project.settings(manifest)
            paths = ["src/lib.rs", "src/main.rs", "build.rs", table(settings, "package").get("build")]
            for kind, folder in _TARGET_FOLDERS.items():
                for target in tables(settings, kind):
                    usual = f"{folder}/{target.get('name')}"
                    paths += [target.get("path"), f"{usual}.rs", f"{usual}/main.rs"]
            whole = (posixpath.normpath(posixpath.join(manifest, "..", str(path))) for path in paths)
            yield from (path for path in whole if path in self.project.files)
