"""An outside agent at work on one task. It runs in the sandbox, and reaches a model only by the endpoint."""

import asyncio
import re
from collections.abc import Coroutine
from functools import partial
from typing import Any

from rsitax_tui.agent.outside.builds import how_to_get
from rsitax_tui.agent.outside.workplace import Workplace
from rsitax_tui.core.chat import BackboneInfo
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.secrets import REDACTED
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.loop.agent_end import AgentEnd, within_limits
from rsitax_tui.engine.loop.services import RolloutServices
from rsitax_tui.sandboxes.job_shell import KILLED
from rsitax_tui.sandboxes.protocol import Completed, Progress
from rsitax_tui.sandboxes.threads import in_thread

FIRST_CONNECTION_S = 300
_SHOWN_CHARACTERS = 600
_LINKER_FAULT = re.compile("required file not found|loading shared librar|GLIBC(XX)?_|Exec format error")


async def run_outside_agent(
    workplace: Workplace, task: str, services: RolloutServices, limit_s: float | None, progress: Progress
) -> AgentEnd:
    """An agent that never reached its model may have been unable to, so that raises and is no score."""
    # Its server library is slow to import, and runs of our own agent never need it.
    from rsitax_tui.engine.loop.metering import open_endpoint

    agent, context = workplace.agent, services.context
    if await in_thread(agent.was_replaced):
        raise InputError(
            f"{agent.name} was changed or updated while the run was under way. Put the old one back, "
            "or resume with --allow-changes to go on with a warning on record."
        )
    connected = asyncio.Event()
    async with open_endpoint(services) as endpoint:

        def accept() -> asyncio.Protocol:
            connected.set()
            return endpoint.protocol_factory()

        async def work(port: int) -> AgentEnd:
            values = _placeholders(context.gateway.info("agent"), port, endpoint.token)
            isolated, network = context.pool.provider.name != "host", services.task_sandbox.network
            running = workplace.start(task, values, isolated=isolated, network=network)
            return _ending(await endpoint.during(_unless_silent(running, connected)), endpoint.token)

        async with workplace.sandbox.listening(accept, progress) as port:
            end = await within_limits(services, limit_s, partial(work, port))
    if not endpoint.was_asked:
        raise _never_began(workplace, services, end, endpoint.server.last_refusal)
    return AgentEnd("completed") if end.ending == "completed" else end


def _placeholders(model: BackboneInfo, port: int, token: str) -> dict[str, str]:
    return {
        "url": f"http://127.0.0.1:{port}",
        "token": token,
        # An agent chooses its prompt and tools by this name, so it gets the one that its users would type.
        "model": re.sub(r"[^\w.:@-]", "-", model.model.rpartition("/")[2]),
        "context_tokens": str(model.context_tokens),
        "output_tokens": str(model.output_tokens),
    }


async def _unless_silent(agent: Coroutine[Any, Any, Completed], connected: asyncio.Event) -> Completed | None:
    """None if it never connects, as one does that waits for a login. Some tasks have no time limit."""
    running = asyncio.create_task(agent)
    try:
        await asyncio.wait([running], timeout=FIRST_CONNECTION_S)
        return await running if running.done() or connected.is_set() else None
    finally:
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)


def _ending(exited: Completed | None, token: str) -> AgentEnd:
    if exited is None:
        return AgentEnd("time_limit", f"It did not connect within {FIRST_CONNECTION_S:g} s.")
    output = one_line(exited.output.replace(token, REDACTED))
    said = f" Its last output: {output[-_SHOWN_CHARACTERS:]}" if output else ""
    if exited.exit_code == 0:
        return AgentEnd("completed", said)
    how = f"It exited with status {exited.exit_code}."
    if exited.exit_code == KILLED:
        how = "It was killed, perhaps for passing the task's memory limit."
    return AgentEnd("crashed", how + said)


def _never_began(workplace: Workplace, services: RolloutServices, end: AgentEnd, refusal: str) -> Exception:
    agent = workplace.agent
    fix = f"`rsitax-tui agents check {agent.source}` tries it for free."
    another_build = how_to_get(agent.description, [workplace.platform])
    if services.context.pool.provider.name != "host" and (misfit := agent.misfit(workplace.platform)):
        return InputError(f"{misfit} Nothing was scored. {another_build}")
    if _LINKER_FAULT.search(end.detail):
        fix = "The image lacks a library that it was built for. Add that, or use a newer image."
        fix += "" if agent.is_fetched else f" {another_build}"
    how = f"It exited.{end.detail}" if end.ending == "completed" else end.detail
    how += f" The endpoint turned it away: {refusal}" if refusal else ""
    text = f"{agent.name} never got a reply from its model, so nothing was scored. {how}\n{fix}"
    # One that has worked before is worth another try.
    return Outage(text) if services.context.recorder.history.own_spend.tokens else InputError(text)
