"""Finds and reads the files below a project's folder, and nothing secret or outside it."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from rsitax_tui.core.agent_files import AGENT_FOLDERS, FIXTURE_FOLDERS, PERSONAL_FILES, SKILL_FILE
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.secrets import redact
from rsitax_tui.core.state import MAX_STATE_BYTES, MAX_STATE_FILES, as_text, is_binary
from rsitax_tui.core.userfiles import LEFT_BY_OTHER_PROGRAMS

MAX_FOLDERS = 200_000

_MAX_DEPTH = 100
_SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".mcp.json", ".claude.json"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ed25519*", "id_ecdsa*"),
    *("auth.json", "token.json", "oauth_creds.json", "*service?account*.json", "client_secret*.json"),
    *("*credentials", "*credentials.*", "secret.*", "secrets.*"),
)
_PROSE_AND_CODE = (".md", ".py", ".sh", ".js", ".ts")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[\w+/=]{40}")
_MACOS_ICON = "Icon\r"
_INSTALLED = ("node_modules", "site-packages", "venv")
_NOT_THE_PROJECTS = ("vendor", "third_party", *FIXTURE_FOLDERS)
_OTHER_PROJECTS = (".git", "stream.toml", "pyvenv.cfg")


class Project:
    """Links and imports may lead anywhere within `root`.

    Nothing else is read, so that files from someone else cannot put this user's own into a prompt.
    """

    def __init__(self, root: Path, named: Path) -> None:
        """`named` is what the user asked for, which may be personal or hidden."""
        self.root, self._named = root, named
        self.left_out: dict[str, str] = {}
        """Why, by path."""
        self._bytes = self._seen = 0

    def name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def leave_out(self, path: Path, why: str) -> None:
        self.left_out.setdefault(self.name(path), why)

    def allows(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        if real == self._named:
            return True
        if not real.is_relative_to(self.root):
            self.leave_out(path, "it leads outside the project")
        elif not real.exists():
            self.leave_out(path, "it is a broken link")
        elif is_private(path) or is_private(real) or self._is_hidden(real):
            self.leave_out(path, "it may be private")
        else:
            return real.is_dir() or real.is_file()
        return False

    def _is_hidden(self, real: Path) -> bool:
        """Such as .git or .ssh, and what an agent keeps of its sessions."""
        folders = real.relative_to(self.root).parts[:-1]
        if any(name.startswith(".") and name not in (*AGENT_FOLDERS, ".github") for name in folders):
            return real.suffix.lower() != ".md" and "skills" not in (*folders, real.name)
        is_setting = real.parent.name in AGENT_FOLDERS and real.suffix in (".json", ".jsonl", ".toml")
        return is_setting and real.is_file()

    def shares(self, path: Path) -> bool:
        """Whether a file is the project's, and not this user's alone as one in their home folder is."""
        name = self.name(path)
        if self.root == Path.home().resolve():
            return name.partition("/")[0] in AGENT_FOLDERS
        return not (name.startswith("../") or self._ignored.match_file(name))

    @cached_property
    def _ignored(self) -> GitIgnoreSpec:
        return _ignored_in(self.root)

    def content(self, path: Path, *, may_hold_key: bool) -> str | None:
        """Byte for byte. Only a script loses its Windows line ends, with which it would not run."""
        try:
            self._count(path.stat().st_size, path)
            text = as_text(path.read_bytes())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None
        if is_binary(text):
            return text
        if not may_hold_key and (_PRIVATE_KEY.search(text) or redact(text) != text):
            self.leave_out(path, "it holds a key")
            return None
        plain = text.removeprefix("\ufeff").replace("\r\n", "\n")
        return plain if path.suffix.lower() == ".sh" or plain.startswith("#!") else text

    def _count(self, size: int, path: Path) -> None:
        self._bytes += size
        if self._bytes > MAX_STATE_BYTES:
            raise InputError(f"With {path}, the files pass the limit of {MAX_STATE_BYTES:,} bytes.")

    def children(self, folder: Path) -> list[Path]:
        try:
            return sorted(folder.iterdir()) if folder.is_dir() else []
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}.") from None

    def child(self, folder: Path, name: str) -> Path | None:
        """In any letter case, as on the disks of macOS and Windows."""
        alike = [path for path in self.children(folder) if path.name.lower() == name.lower()]
        return min(alike, key=lambda path: path.name != name, default=None)

    def files_below(
        self, folder: Path, *, skills: bool = False, above: tuple[Path, ...] = ()
    ) -> Iterator[Path]:
        """Follows links. With `skills` it gives each skill as its folder, and does not go into it."""
        if not os.path.lexists(folder) or not self.allows(folder) or folder.resolve() in above:
            return
        if skills and self.child(folder, SKILL_FILE):
            yield folder
            return
        for path in self.children(folder):
            self._seen += 1
            if self._seen > MAX_STATE_FILES or len(above) > _MAX_DEPTH:
                raise InputError(f"{(*above, folder)[0]} is too large or too deep. Name a part of it.")
            is_stray = any(fnmatchcase(path.name, stray) for stray in (*LEFT_BY_OTHER_PROGRAMS, *_INSTALLED))
            if (is_stray or path.name == _MACOS_ICON) and not is_private(path):
                continue
            if path.is_dir():
                yield from self.files_below(path, skills=skills, above=(*above, folder.resolve()))
            elif self.allows(path):
                yield path

    def folders_holding(self, names: set[str], top: Path) -> Iterator[Path]:
        """Those below `top` that are the project's own: not ignored by git, installed, or a skill."""
        is_ignored = _ignored_in(top).match_file
        for count, (parent, folders, files) in enumerate(os.walk(top)):
            folder = Path(parent)
            if count > MAX_FOLDERS:
                raise InputError(f"{top} has more than {MAX_FOLDERS:,} folders. Name the files in it.")
            if folder != top and {*_OTHER_PROJECTS, SKILL_FILE} & {*folders, *files}:
                folders.clear()
                continue
            if folder != top and names.intersection([*folders, *files]):
                yield folder
            folders[:] = [
                name
                for name in sorted(folders)
                if not name.startswith(".")
                and name not in (*_INSTALLED, *_NOT_THE_PROJECTS)
                and not is_ignored(f"{(folder / name).relative_to(top).as_posix()}/")
            ]


def is_private(path: Path) -> bool:
    name = path.name.lower()
    if ".local." in name or name in map(str.lower, PERSONAL_FILES):
        return True
    return not name.endswith(_PROSE_AND_CODE) and any(fnmatchcase(name, secret) for secret in _SECRET_NAMES)


def _ignored_in(folder: Path) -> GitIgnoreSpec:
    file = folder / ".gitignore"
    lines = file.read_text(errors="replace").splitlines() if file.is_file() else []
    return GitIgnoreSpec.from_lines(filter(_is_pattern, lines))


def _is_pattern(line: str) -> bool:
    """Git passes over a line that it cannot read."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
