"""Our own agent, or a method's edit of it, at work on one task."""

from rsitax_tui.agent.host import Assignment, run_harness
from rsitax_tui.core.errors import Outage
from rsitax_tui.engine.loop.agent_end import AgentEnd, within_limits
from rsitax_tui.engine.loop.early_stop import NoUsableReply
from rsitax_tui.engine.loop.services import RolloutServices
from rsitax_tui.engine.release import is_our_harness


async def run_our_agent(
    source: str, task: str, system: str, services: RolloutServices, limit_s: float | None, *, last_try: bool
) -> AgentEnd:
    context = services.context
    info, jail = context.gateway.info("agent"), await context.jail_for(source)
    assignment = Assignment(
        instruction=task,
        system=system,
        screen=services.task_sandbox.terminal.screen(),
        native_tools=context.native_tools,
        context_tokens=info.context_tokens,
        output_tokens=info.output_tokens,
        max_turns=context.spec.max_turns,
    )

    async def work() -> AgentEnd:
        end = await run_harness(source, assignment, services, jail)
        return AgentEnd(end.how, end.detail)

    end = await within_limits(services, limit_s, work)
    if end.ending == "crashed":
        await context.check_that_harnesses_start(source)
        # Our own code is more likely to have lost its process than to have failed.
        if is_our_harness(source) and not last_try:
            raise Outage(f"the agent's process ended unexpectedly. {end.detail}")
    if end.ending == "completed" and services.turns:
        context.early_stop.saw_usable_reply()
    had_no_use_for_replies = end.ending == "gave_up" and services.turns and not services.edited_harness
    if had_no_use_for_replies and not await context.early_stop.any_usable_reply():
        raise NoUsableReply(end.detail, services.last_reply)
    return end
