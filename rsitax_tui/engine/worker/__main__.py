"""The process that `remote.launch` starts. It says where the runs are, and outlives its parent."""

import asyncio
import json
import os
import sys

from rsitax_tui.core.crashlog import report_crash
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.secrets import redact
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.worker.hosting import hosting


class _Parent:
    def __init__(self) -> None:
        self.listens = True
        # What a library or a user's method prints must not be taken for a reply.
        self._replies = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def tell(self, **reply: object) -> None:
        try:
            with os.fdopen(self._replies, "w", closefd=False) as replies:
                print(redact(json.dumps(reply)), file=replies)
        except OSError:
            self.listens = False


async def _serve(job: Job, parent: _Parent) -> None:
    async with hosting(job, attended=True, progress=lambda line: parent.tell(progress=line)) as hosted:
        parent.tell(paths=list(map(str, hosted.paths)))
        if not parent.listens:
            # Nobody knows of these runs, so they must not spend.
            hosted.interrupt("The app was closed while the run was starting.")
        await hosted.run()


def main() -> None:
    parent = _Parent()
    try:
        asyncio.run(_serve(Job.model_validate_json(sys.stdin.buffer.read()), parent))
    except InputError as error:
        parent.tell(error=str(error))
    except Exception as error:
        parent.tell(error=report_crash(error))


if __name__ == "__main__":
    main()
