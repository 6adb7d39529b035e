"""Chooses a commit's toolchain, and writes the Dockerfile that installs its project."""

import json
from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.sandboxes.protocol import PYTHON_IMAGE
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Repository
from rsitax_tui.streams.from_git.runner import keeping_generated
from rsitax_tui.streams.from_git.toolchains.base import Layer, Project, Toolchain, is_below
from rsitax_tui.streams.from_git.toolchains.cargo import Cargo
from rsitax_tui.streams.from_git.toolchains.go import Go
from rsitax_tui.streams.from_git.toolchains.node import Node
from rsitax_tui.streams.from_git.toolchains.python import INSTALL_PYTEST, Pip, Uv

TOOLCHAINS: tuple[type[Toolchain], ...] = (Uv, Pip, Go, Cargo, Node)

_SNAPSHOT = (
    "if command -v git >/dev/null; then git init -q . && "
    "git add -Af -- . ':(exclude,glob)**/node_modules/**' && "
    "mkdir -p .git/info && echo node_modules >> .git/info/exclude && "
    "GIT_AUTHOR_DATE=2024-01-01T00:00:00Z GIT_COMMITTER_DATE=2024-01-01T00:00:00Z "
    "git -c user.name=snapshot -c user.email=snapshot@localhost commit -q --allow-empty -m Snapshot; fi"
)
# The files may be the commit's own, so they must be gone before the agent comes.
_WITH_MANIFESTS = """\
cp -R /manifests/. .
{command}
(cd /manifests && find . -type f -print0) | xargs -0 rm -f
find . -mindepth 1 -type d -empty ! -path '*/node_modules/*' -delete
rm -r /manifests"""
# Some agents run their commands in a login shell, which resets PATH.
_KEEP_PATH = """[ ! -d /etc/profile.d ] || printf 'export PATH=%q\\n' "$PATH" > /etc/profile.d/task-path.sh"""


def choose_toolchain(before: Project, after: Project, *tests: Sequence[str]) -> Toolchain | None:
    """The one that most of the tests in a list belong to. A later list counts if the earlier tell nothing."""
    candidates = [kind(after, home) for kind in TOOLCHAINS for home in kind.homes(after)]
    candidates = [one for one in candidates if one.home in one.homes(before) or type(one) is Pip]
    for paths in tests:
        shares = [
            sum(path.endswith(one.suffixes) and is_below(path, one.home) for path in paths)
            for one in candidates
        ]
        if any(shares):
            return candidates[shares.index(max(shares))]
    return None


def installs_the_project(options: FromGitOptions) -> bool:
    """An image that comes with a test command is taken to be ready."""
    return not (options.setup or options.portable or (options.image and options.test))


def write_dockerfile(
    repository: Repository,
    before: Project,
    toolchain: Toolchain | None,
    options: FromGitOptions,
    context: Path,
    *,
    install: bool = True,
) -> None:
    """Without `install`, a Python project gets only pytest."""
    image = options.image or (toolchain.image if toolchain and not options.portable else PYTHON_IMAGE)
    if options.portable:
        (context / "Dockerfile").write_text(f"FROM {image}\nWORKDIR /app\nCOPY files/ ./\n")
        return
    shared, last = [], keeping_generated(options.setup) if options.setup else []
    if toolchain:
        earlier = type(toolchain)(before, toolchain.home)
        is_ours = installs_the_project(options)
        if is_ours and install:
            shared = [f'ENV {name}="{value}"' for name, value in toolchain.variables.items()]
            for number, layer in enumerate(_layers(earlier, toolchain), start=1):
                shared += _write_layer(repository, layer, context / f"manifests-{number}")
            last = [earlier.install()]
        elif is_ours and not options.test:
            last = [INSTALL_PYTEST]
        if not (is_ours and toolchain.is_locked):
            last.append(earlier.remove_releases())
    lines = [f"FROM {image}", "USER root", "WORKDIR /app", *shared, "COPY files/ ./", f"RUN {_SNAPSHOT}"]
    lines += [_run(command) for command in last if command]
    lines += [_run(_KEEP_PATH)] if toolchain else []
    (context / "Dockerfile").write_text("\n".join(lines) + "\n", encoding="utf-8", errors="surrogateescape")


def _layers(before: Toolchain, after: Toolchain) -> list[Layer]:
    """The sandbox has no network, so it must already hold what the commit begins to depend on."""
    older, newer = before.dependencies(), after.dependencies()
    both = [older, newer] if after.keeps_versions_apart and older != newer else [newer]
    return [layer for layer in both if layer]


def _write_layer(repository: Repository, layer: Layer, folder: Path) -> list[str]:
    if not layer.files:
        return [_run(layer.command)]
    repository.write(layer.files, folder)
    for path, text in layer.stubs.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return [f"COPY {folder.name}/ /manifests/", _run(_WITH_MANIFESTS.format(command=layer.command))]


def _run(script: str) -> str:
    return f"RUN {json.dumps(['bash', '-ec', script], ensure_ascii=False)}"
