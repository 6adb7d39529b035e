"""The first process of a local sandbox: it starts the others, and ends them when the engine is gone.

It is run by `python -I -S`, with a socket to the engine as its standard input.
It imports only what is built in or tiny, since every rollout waits for it.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import fcntl
import marshal
import os
import resource
import sys
import termios
import time

PR_SET_CHILD_SUBREAPER = 36
LISTEN = b"listen"
LINUX = sys.platform == "linux"

Request = tuple[list[str], dict[str, str], str, bool, dict[int, int]]
"""Arguments, environment, working directory, whether on a PTY, and resource limits."""


def start(request: Request) -> tuple[int, list[int]]:
    """Returns the process id, and the engine's ends for reading and for writing."""
    if request[3]:
        ours, theirs = os.openpty()
        from_child, to_child, child_in, child_out = ours, os.dup(ours), theirs, os.dup(theirs)
    else:
        (child_in, to_child), (from_child, child_out) = os.pipe(), os.pipe()
    try:
        pid = os.fork()
    except OSError:
        pid = -1  # Out of processes: the engine sees the channel end.
    if pid == 0:
        try:
            become(request, child_in, child_out)
        finally:
            os._exit(126)
    os.close(child_in)
    os.close(child_out)
    return pid, [from_child, to_child]


def listen() -> int:
    """A socket stays in the network where it was made, whoever then accepts on it."""
    listener = _socket.socket(_socket.AF_INET, _socket.SOCK_STREAM)
    listener.bind(("127.0.0.1", 0))
    return listener.detach()


def become(request: Request, source: int, sink: int) -> None:
    arguments, env, workdir, tty, limits = request
    os.setsid()
    if tty:
        fcntl.ioctl(source, termios.TIOCSCTTY, 0)
    for target, descriptor in enumerate((source, sink, sink)):
        os.dup2(descriptor, target)
    # Whatever the engine ignores (under nohup, say) would otherwise stay ignored, C-c included.
    for number in _signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP}:
        _signal.signal(number, _signal.SIG_DFL)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, [])
    for kind, limit in limits.items():
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (limit if hard == resource.RLIM_INFINITY else min(limit, hard),) * 2)
    os.umask(0o022)
    os.makedirs(workdir, exist_ok=True)  # noqa: PTH103
    os.chdir(workdir)
    os.execve(arguments[0], arguments, env)


def leftovers(sessions: set[int]) -> list[int]:
    """On Linux, our children, orphans among them. Elsewhere, the members of the sessions we started."""
    listed = os.listdir("/proc") if LINUX else os.popen("/bin/ps -A -o pid=").read().split()  # noqa: PTH208
    found = []
    for pid in map(int, filter(str.isdigit, listed)):
        try:
            if parent_of(pid) == os.getpid() if LINUX else os.getsid(pid) in sessions:
                found.append(pid)
        except (OSError, IndexError):
            continue
    return found


def parent_of(pid: int) -> int:
    with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:  # noqa: PTH123
        return int(stat.read(512).rpartition(b")")[2].split()[1])


def end_all(sessions: set[int]) -> None:
    # Each round hands us the children of those it killed.
    for _ in range(1000 if LINUX else 2):
        if not (pids := leftovers(sessions)):
            return
        for pid in pids:
            try:
                os.kill(pid, _signal.SIGKILL)
            except OSError:
                continue
        time.sleep(0.001)


def main() -> None:
    # In bubblewrap this is process 1: deaf to signals that it has no handler for, and the last to live.
    alone = os.getpid() == 1
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    if LINUX:
        # Elsewhere ended children stay zombies, so that no stranger can get one's session id.
        _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
    if LINUX and not alone:
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    engine = _socket.socket(fileno=0)
    sessions = set()
    try:
        while header := sys.stdin.buffer.read(4):
            ends: list[int] = []
            request = sys.stdin.buffer.read(int.from_bytes(header))
            if request == LISTEN:
                ends = [listen()]
            elif request:
                pid, ends = start(marshal.loads(request))
                sessions.add(pid)
            rights = b"".join(end.to_bytes(4, sys.byteorder) for end in ends)
            engine.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)] if ends else [])
            # macOS may drop a descriptor that is closed while it is on its way.
            sys.stdin.buffer.read(1)
            for end in ends:
                os.close(end)
    finally:
        if not alone:
            end_all(sessions)
        os._exit(0)


if __name__ == "__main__":
    main()
