"""Waits for the services of a task to come up."""

import asyncio
import time

from rsitax_tui.core.errors import Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.protocol import Progress, Sandbox
from rsitax_tui.streams.harbor.config import Healthcheck


async def wait_until_healthy(sandbox: Sandbox, check: Healthcheck, progress: Progress) -> None:
    """As Docker counts: failures during the start period are free."""
    grace_ends = time.monotonic() + check.start_period_sec
    failures = 0
    while True:
        starting = time.monotonic() < grace_ends
        done = await sandbox.run(check.command, timeout_s=check.timeout_sec, max_output_bytes=400)
        if done.exit_code == 0:
            return
        failures += not starting
        if not starting and failures >= check.retries:
            raise Outage(f"The health check `{check.command}` kept failing. {one_line(done.output)}".rstrip())
        progress(f"waiting for the health check: {one_line(check.command)}")
        await asyncio.sleep(check.start_interval_sec if starting else check.interval_sec)
