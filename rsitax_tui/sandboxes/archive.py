"""Files on their way into a sandbox, as tar archives that are the same on every machine."""

import io
import os
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

FILE_TIME = 1_704_067_200
"""Every file's date, so that a listing costs the same tokens in every rollout."""

_STRAY = {"__pycache__", ".DS_Store"}


def walk(folder: Path) -> Iterator[Path]:
    """Everything below `folder` in name order, without following links or what tools leave behind."""
    for path in sorted(folder.iterdir()):
        if path.name not in _STRAY:
            yield path
            if path.is_dir() and not path.is_symlink():
                yield from walk(path)


def pack_files(files: Mapping[str, bytes | Path], *, read_only: bool = False) -> bytes:
    for name in files:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise ValueError(f"'{name}' is outside the folder that it is copied to.")
    folders = {parent for name in files for parent in PurePosixPath(name).parents if parent.name}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for folder in sorted(folders):
            archive.addfile(_entry(str(folder), tarfile.DIRTYPE, 0o755))
        for name, source in files.items():
            _add_file(archive, name, source, 0o555 if read_only else 0o755)
    return buffer.getvalue()


def pack_folder(folder: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in walk(folder):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                link = _entry(name, tarfile.SYMTYPE, 0o777)
                link.linkname = str(path.readlink())
                archive.addfile(link)
            elif path.is_dir():
                archive.addfile(_entry(name, tarfile.DIRTYPE, 0o755))
            elif path.is_file():
                _add_file(archive, name, path, 0o755)
    return buffer.getvalue()


def unpack_folder(archive: bytes, folder: Path) -> None:
    """Unpacks the work of `pack_folder` into a new folder. Never for an archive that a sandbox made."""
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
        # Not extractall, whose rules on links and owners differ between Python versions and users.
        members = packed.getmembers()
        for member in members:
            path = folder / member.name
            if member.issym():
                path.symlink_to(member.linkname)
                continue
            if content := packed.extractfile(member):
                path.write_bytes(content.read())
            else:
                path.mkdir()
            path.chmod(member.mode)
    for name in [".", *(member.name for member in members)]:
        os.utime(folder / name, (FILE_TIME, FILE_TIME), follow_symlinks=False)


def _entry(name: str, kind: bytes, mode: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode, entry.mtime = kind, mode, FILE_TIME
    return entry


def _add_file(archive: tarfile.TarFile, name: str, source: bytes | Path, mode: int) -> None:
    executable = isinstance(source, Path) and source.stat().st_mode & 0o100
    content = source.read_bytes() if isinstance(source, Path) else source
    entry = _entry(name, tarfile.REGTYPE, mode if executable else mode & 0o666)
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))
