"""Files on their way into a sandbox, with modes and dates that are the same on every machine."""

import hashlib
import io
import os
import shutil
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO

from rsitax_tui.core.errors import Outage

FILE_TIME = 1_704_067_200
"""Every file's date, so that a listing costs the same tokens in every rollout."""

_STRAY = {"__pycache__", ".DS_Store"}


@dataclass(frozen=True)
class ArchiveEntry:
    """A file if it has content, a link if it has a target, and otherwise a folder."""

    name: str
    mode: int = 0o755
    content: bytes | Path | None = None
    target: str | None = None

    def open(self) -> io.BufferedReader | io.BytesIO:
        return self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content or b"")

    def loaded(self) -> "ArchiveEntry":
        """The same, for a machine that does not have this one's files."""
        return replace(self, content=self.content.read_bytes()) if isinstance(self.content, Path) else self


def folder_entries(folder: Path, prefix: str = "") -> Iterator[ArchiveEntry]:
    """Everything below `folder` in name order, without following links or what tools leave behind."""
    for path in sorted(folder.iterdir()):
        name = prefix + path.name
        if path.name in _STRAY:
            continue
        if path.is_symlink():
            yield ArchiveEntry(name, target=str(path.readlink()))
        elif path.is_dir():
            yield ArchiveEntry(name)
            yield from folder_entries(path, f"{name}/")
        elif path.is_file():
            yield _file_entry(name, path, 0o755)


@contextmanager
def reading_task_files() -> Iterator[None]:
    """A file that cannot be read on this machine is never the agent's fault."""
    try:
        yield
    except OSError as error:
        raise Outage(f"Could not read the task's files: {error}") from None


def file_entries(files: Mapping[str, bytes | Path], *, read_only: bool = False) -> list[ArchiveEntry]:
    for name in files:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise ValueError(f"'{name}' is outside the folder that it is copied to.")
    folders = {parent for name in files for parent in PurePosixPath(name).parents if parent.name}
    return [
        *(ArchiveEntry(str(folder)) for folder in sorted(folders)),
        *(_file_entry(name, source, 0o555 if read_only else 0o755) for name, source in files.items()),
    ]


def digest(entries: Iterable[ArchiveEntry]) -> str:
    whole = hashlib.sha256()
    for entry in entries:
        with entry.open() as content:
            summed = hashlib.file_digest(content, "sha256").hexdigest()
        whole.update(ascii((entry.name, entry.mode, entry.target, entry.content is None, summed)).encode())
    return whole.hexdigest()


def as_tar(entries: Iterable[ArchiveEntry]) -> bytes:
    buffer = io.BytesIO()
    write_tar(entries, buffer)
    return buffer.getvalue()


def write_tar(entries: Iterable[ArchiveEntry], file: IO[bytes]) -> None:
    with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for entry in entries:
            member = tarfile.TarInfo(entry.name)
            member.type = tarfile.DIRTYPE if entry.content is None else tarfile.REGTYPE
            if entry.target is not None:
                member.type, member.linkname = tarfile.SYMTYPE, entry.target
            with entry.open() as content:
                member.mode, member.mtime, member.size = entry.mode, FILE_TIME, content.seek(0, os.SEEK_END)
                content.seek(0)
                archive.addfile(member, content)


def write_folder(entries: Iterable[ArchiveEntry], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    written = [folder]
    for entry in entries:
        written.append(path := folder / entry.name)
        if entry.target is not None:
            path.symlink_to(entry.target)
            continue
        if entry.content is None:
            path.mkdir()
        else:
            with entry.open() as content, path.open("xb") as copy:
                shutil.copyfileobj(content, copy)
        path.chmod(entry.mode)
    for path in written:
        os.utime(path, (FILE_TIME, FILE_TIME), follow_symlinks=False)


def _file_entry(name: str, source: bytes | Path, mode: int) -> ArchiveEntry:
    executable = isinstance(source, Path) and source.stat().st_mode & 0o100
    return ArchiveEntry(name, mode if executable else mode & 0o666, source)
