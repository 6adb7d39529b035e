"""The process that `remote.launch` starts. It says where the runs are, and outlives its parent."""

import faulthandler
import io
import json
import os
import sys
import threading
from importlib import import_module
from pathlib import Path

from rsitax_tui.backbones.opening import preload
from rsitax_tui.core.crashlog import report_crash
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.secrets import hold_keys, redact
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.release import release_digest
from rsitax_tui.engine.worker.hosting import hosting
from rsitax_tui.engine.worker.process import run_loop
from rsitax_tui.methods.registry import BUILT_IN, find_method


class _Redacted(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(redact(text))
        return len(text)


class _Parent:
    def __init__(self) -> None:
        self.listens = True
        # What a library or a user's method prints goes to the log, and must not be taken for a reply.
        self._replies = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        sys.stdout = sys.stderr = _Redacted(sys.stderr.buffer, "utf-8", "replace", line_buffering=True)

    def tell(self, **reply: object) -> None:
        try:
            with os.fdopen(self._replies, "w", closefd=False) as replies:
                print(redact(json.dumps(reply)), file=replies)
        except OSError:
            self.listens = False


async def _serve(job: Job, parent: _Parent, log: Path | None) -> None:
    async with hosting(
        job, attended=True, progress=lambda line: parent.tell(progress=line), log=log
    ) as hosted:
        parent.tell(paths=list(map(str, hosted.paths)))
        if not parent.listens:
            # Nobody knows of these runs, so they must not spend.
            hosted.interrupt("The app was closed while the run was starting.")
        await hosted.run()


def _load_ahead() -> None:
    """All that a start may need and that does not depend on the job."""
    preload()
    import_module("rsitax_tui.sandboxes.docker.provider")
    release_digest()
    for name in BUILT_IN:
        find_method(name)


def main(log: Path | None, *, spare: bool) -> None:
    parent = _Parent()
    faulthandler.enable()
    if spare:
        threading.Thread(target=_load_ahead, daemon=True).start()
    try:
        # The input of a spare worker ends, empty, when the app closes without using it.
        keys, _, job = sys.stdin.buffer.read().partition(b"\n")
        if job:
            hold_keys(json.loads(keys))
            run_loop(_serve(Job.model_validate_json(job), parent, log))
    except InputError as error:
        parent.tell(error=str(error))
    except Exception as error:
        parent.tell(error=(message := report_crash(error)))
        print(message)
    if log and log.exists() and not log.stat().st_size:
        log.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1] else None, spare=sys.argv[2] == "spare")
