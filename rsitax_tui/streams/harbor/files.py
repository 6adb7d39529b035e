"""The files of a task's folder: which of them count, and what the agent is told."""

import codecs
import hashlib
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from pathspec import GitIgnoreSpec

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.userfiles import read_text

MAX_INSTRUCTION_BYTES = 1024 * 1024
MAX_UPLOAD_BYTES = 1024**3
MAX_UPLOAD_FILES = 100_000

_IGNORE_FILE = ".harborignore"
_STRAY = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|__pycache__|\.pytest_cache|\..*\.sw[po]")

# Test scripts of bundled tasks that were revised after a release. Stored runs name their tasks by digest,
# so a revision is listed here if it changes no grade of work that leaves the test runner alone.
_FIRST_RELEASED_AS = {
    # repo-mini
    "7dee74b3f4a65c904becc50a4cc7f6e09b110929f62eab4c7f3d4d237f116a82": (
        "79f6d74b5c56b679eb1551544422d9ab9c1d440fd6a40297da8bbf507c56e49c"
    ),
    # terminal-mini
    "a722176bab2acbbdf8fd4d9b0538a6f8391d29ec6fe0c82c9607090160ad99e6": (
        "c81886f5696c2a4a33fb1a128d9aea4546f2d9dca958b30ef46fc35c0285b6f7"
    ),
}


def read_instruction(folder: Path) -> str:
    """Without the canary comments that lead it, which only mark the text for those who train models."""
    file = folder / "instruction.md"
    lines = dropwhile(_is_canary, read_text(file, MAX_INSTRUCTION_BYTES).split("\n"))
    instruction = "\n".join(dropwhile(lambda line: not line.strip(), lines))
    if not instruction:
        raise InputError(f"{file} is empty. Write the task in it.")
    return instruction


def _is_canary(line: str) -> bool:
    text = line.strip().lower()
    return "canary" in text and (text.startswith("#") or (text.startswith("<!--") and text.endswith("-->")))


def files_to_upload(folder: Path, task: Path) -> dict[str, Path]:
    """The files below `folder` that no `.harborignore` excludes. Links must stay within `task`."""
    files: dict[str, Path] = {}
    size = 0
    for file in _walk(folder, task.resolve(), [], []) if folder.is_dir() else []:
        files[file.relative_to(folder).as_posix()] = file
        size += file.stat().st_size
        if size > MAX_UPLOAD_BYTES or len(files) > MAX_UPLOAD_FILES:
            raise InputError(
                f"{folder} is past the limit of {MAX_UPLOAD_FILES:,} files or {MAX_UPLOAD_BYTES:,} bytes. "
                "Put large data in the task's image."
            )
    return files


def _walk(
    folder: Path, task: Path, above: list[Path], rules: list[tuple[Path, GitIgnoreSpec]]
) -> Iterator[Path]:
    real = _inside(folder, task)
    if real in above:
        raise InputError(f"{folder} is a link to a folder that holds it.")
    if (folder / _IGNORE_FILE).is_file():
        rules = [*rules, (folder, _read_rules(folder / _IGNORE_FILE))]
    for path in sorted(folder.iterdir()):
        if path.name == _IGNORE_FILE or _STRAY.fullmatch(path.name) or _is_ignored(path, rules):
            continue
        if path.is_symlink():
            _inside(path, task)
        if path.is_dir():
            yield from _walk(path, task, [*above, real], rules)
        elif path.is_file():
            yield path


def _read_rules(file: Path) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(read_text(file).splitlines())
    except ValueError as error:
        raise InputError(f"{file}: {error}.") from None


def _inside(path: Path, task: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} is a link to nothing.")
    real = path.resolve()
    if not real.is_relative_to(task):
        raise InputError(f"{path} is a link that leaves the task's folder. Put a copy in its place.")
    return real


def _is_ignored(path: Path, rules: list[tuple[Path, GitIgnoreSpec]]) -> bool:
    for base, spec in reversed(rules):
        name = path.relative_to(base).as_posix() + ("/" if path.is_dir() else "")
        if (ignored := spec.check_file(name).include) is not None:
            return ignored
    return False


def read_script(file: Path) -> bytes:
    """As Linux needs it, also when an editor on Windows saved it."""
    script = file.read_bytes().removeprefix(codecs.BOM_UTF8)
    return script.replace(b"\r\n", b"\n") if script.partition(b"\n")[0].endswith(b"\r") else script


def script_fingerprint(script: bytes) -> bytes:
    """What a test script adds to its task's digest."""
    digest = hashlib.sha256(script).hexdigest()
    return bytes.fromhex(_FIRST_RELEASED_AS.get(digest, digest))


def context_files(folder: Path) -> Iterator[Path]:
    """Every file and link that a build could see."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else []:
        if _STRAY.fullmatch(path.name):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        else:
            yield from context_files(path)
