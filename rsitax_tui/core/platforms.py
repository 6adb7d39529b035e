"""The kinds of Linux that a sandbox can be, and whether a program was built for one."""

import platform
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}
_ELF_MACHINES = {b"\x3e\x00": "x64", b"\xb7\x00": "arm64"}
_OTHER_SYSTEMS = {b"\xcf\xfa\xed\xfe": "macOS", b"\xca\xfe\xba\xbe": "macOS", b"MZ\x90\x00": "Windows"}
_HEADER_BYTES = 4096

MUSL_LOADERS = ("/lib/ld-musl-x86_64.so.1", "/lib/ld-musl-aarch64.so.1")
GLIBC_CACHE = "/etc/ld.so.cache"
"""Debian can have musl's loader too, so a system counts as musl only if it lacks this file."""


@dataclass(frozen=True, order=True)
class Platform:
    architecture: str
    """As npm spells it."""
    musl: bool = False
    """Alpine has musl, and most others have glibc."""

    @classmethod
    def of(cls, machine: str, *, musl: bool = False) -> "Platform":
        """`machine` is as `uname -m` or Docker spells it."""
        return cls(_ARCHITECTURES.get(machine, machine), musl)

    def __str__(self) -> str:
        return f"linux-{self.architecture}{'-musl' if self.musl else ''}"


Expected: TypeAlias = tuple[Platform, ...]
"""What one sandbox may turn out to be, the likeliest first."""

PLATFORMS = {
    str(each): each for name in ("x64", "arm64") for each in (Platform(name), Platform(name, musl=True))
}
"""Those for which agents are published."""


def this_platform() -> Platform:
    """That of this machine. On a Mac it is that of Docker's usual images."""
    musl = any(Path(loader).exists() for loader in MUSL_LOADERS) and not Path(GLIBC_CACHE).exists()
    return Platform.of(platform.machine(), musl=musl)


def built_for_another(program: Path, wanted: Platform) -> str:
    """What the program is for, such as `macOS`. Empty unless its header shows that it cannot run there."""
    try:
        with program.open("rb") as file:
            header = file.read(_HEADER_BYTES)
    except OSError:
        return ""
    if not header.startswith(b"\x7fELF"):
        return _OTHER_SYSTEMS.get(header[:4], "")
    # A program names its loader. A static one has none, and runs with either C library.
    musl = b"/ld-musl-" in header or (wanted.musl and b"/ld-linux" not in header)
    built = Platform(_ELF_MACHINES.get(header[18:20], wanted.architecture), musl)
    if built == wanted:
        return ""
    return f"{built} with glibc" if wanted.musl and not built.musl else str(built)
