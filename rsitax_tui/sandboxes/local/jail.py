"""Runs a harness as a child process: in bubblewrap with only the interpreter, read-only, or unjailed."""

import errno
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.local.bubblewrap import isolation_options, mount_options, probe
from rsitax_tui.sandboxes.local.machine import INTERPRETER
from rsitax_tui.sandboxes.program import JAILED_ARGUMENTS, UNJAILED_ARGUMENTS, ChildProcess, JailedProcess

_LIBRARIES = ["/usr/lib", "/usr/lib64", "/usr/local/lib", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache"]
_DEVICES = ["--dev-bind", "/dev/null", "/dev/null", "--dev-bind", "/dev/urandom", "/dev/urandom"]

# The kernel's name for each processor, its number for clone, and those of the calls that are refused:
# fork, vfork, and shmget and msgget, whose memory no limit counts.
_CALLS = {"x86_64": (0xC000003E, 56, [57, 58, 29, 68]), "aarch64": (0xC00000B7, 220, [194, 186])}
_CLONE3, _CLONE_THREAD, _OTHER_ABI = 435, 0x10000, 0x40000000
_LOAD, _IF_EQUAL, _IF_SET, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


class NoJail:
    """A plain child process with an empty environment, for code that is trusted."""

    name = "none"

    async def spawn(self, source: str) -> JailedProcess:
        try:
            return await ChildProcess.start([str(INTERPRETER), *UNJAILED_ARGUMENTS, str(os.getpid())], source)
        except OSError as error:
            raise Outage(f"Could not start the harness's process: {error}") from None


class BubblewrapJail:
    name = "bubblewrap"

    def __init__(self) -> None:
        """Raises InputError unless it works here."""
        self._command = [*isolation_options(), *mount_options(_LIBRARIES), *_DEVICES, "--remount-ro", "/"]
        self._filter = _no_new_processes()
        with self._python() as (python, descriptor):
            probe([*python, "-ISc", "import json, resource"], [descriptor])

    async def spawn(self, source: str) -> JailedProcess:
        try:
            with self._python() as (python, descriptor):
                return await ChildProcess.start([*python, *JAILED_ARGUMENTS], source, [descriptor])
        except OSError as error:
            raise Outage(f"Could not start the jail: {error}") from None

    @contextmanager
    def _python(self) -> Iterator[tuple[list[str], int]]:
        source, sink = os.pipe()
        try:
            os.write(sink, self._filter)
            os.close(sink)
            yield [*self._command, "--seccomp", str(source), str(INTERPRETER)], source
        finally:
            os.close(source)


def _no_new_processes() -> bytes:
    """A seccomp filter that allows threads only. A process limit would not bind a user who is root."""
    if (processor := os.uname().machine) not in _CALLS:
        raise InputError(f"The bubblewrap jail runs on x86_64 and aarch64, not {processor}. Use Docker.")
    architecture, clone, refused = _CALLS[processor]
    refuse = (_RETURN, 0, 0, _FAIL | errno.EPERM)
    program = [
        *[(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), refuse],
        *[(_LOAD, 0, 0, 0), (_IF_SET, 0, 1, _OTHER_ABI), refuse],
        *[step for call in refused for step in [(_IF_EQUAL, 0, 1, call), refuse]],
        # Its flags cannot be read here; the C library then falls back on clone.
        *[(_IF_EQUAL, 0, 1, _CLONE3), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)],
        *[(_IF_EQUAL, 0, 3, clone), (_LOAD, 0, 0, 16), (_IF_SET, 1, 0, _CLONE_THREAD), refuse],
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in program)
