"""Go modules and workspaces."""

import posixpath
import shlex
from collections.abc import Mapping, Sequence
from typing import ClassVar

from rsitax_tui.streams.from_git.toolchains.base import Layer, Project, Toolchain, by_folder, in_each, inside

# The log is for people, so it gets the text of each event.
_TEST = (
    'set -o pipefail; go test -json -count=1 {packages} | tee -a "$TEST_REPORTS/go.json" | '
    r"""sed -n 's/\\t/  /g; s/.*"Output":"\(.*\)\\n".*/\1/p'"""
)
# Go refuses to work in a module that the go.work above it does not use.
_ENTER = """go list -m -f '{{.Dir}}' | grep -qxF "$PWD" || export GOWORK=off; """


class Go(Toolchain):
    suffixes = (".go",)
    # The image would forbid the download of a newer Go, which go.mod may ask for.
    variables: ClassVar[Mapping[str, str]] = {"GOTOOLCHAIN": "auto"}

    @classmethod
    def homes(cls, project: Project) -> list[str]:
        """Modules may point to each other anywhere in the repository."""
        return [""] if project.folders_with("go.mod") else []

    @property
    def image(self) -> str:
        return "golang:1.26"

    @property
    def is_locked(self) -> bool:
        return True

    def dependencies(self) -> Layer:
        modules = [one for one in self._modules() if not self._has(posixpath.join(one, "vendor/modules.txt"))]
        steps = [inside(module, f"{_ENTER}go mod download") for module in modules]
        # The others are often tools or examples, whose failure should not cost the commit.
        command = "; ".join([*steps[:1], *(f"{step} || true" for step in steps[1:])])
        return self._layer(command or "true", "go.mod", "go.sum", "go.work", "go.work.sum")

    def install(self) -> str:
        """Compiles the tests once, and not in every sandbox."""
        command = f"{_ENTER}go test -exec true ./..."
        return "\n".join(f"{inside(one, command)} || true" for one in self._modules())

    def test_command(self, only: Sequence[str] | None) -> str:
        packages = {module: ["./..."] for module in self._modules()}
        if only:
            changed = by_folder(only, self._modules()).items()
            packages = {module: sorted({*map(posixpath.dirname, files)}) for module, files in changed}
        return in_each(
            {one: _ENTER + _TEST.format(packages=shlex.join(names)) for one, names in packages.items()}
        )

    def _modules(self) -> list[str]:
        return self.project.folders_with("go.mod")
