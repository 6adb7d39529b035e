"""Our own agent, or a method's edit of it, at work on one task."""

from rsitax_tui.agent.host import Assignment, run_harness
from rsitax_tui.core.errors import Outage
from rsitax_tui.engine.loop.agent_end import AgentEnd, within_limits
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.loop.services import RolloutServices
from rsitax_tui.engine.loop.unusable import NoUsableReply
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
        return end._replace(error=await _after_crash(context, source, end.detail, last_try=last_try))
    if end.ending == "gave_up" and not services.edited_harness:
        return end._replace(error=await _after_giving_up(services, end.detail))
    if end.ending == "completed":
        context.usable_replies.saw_one()
    return end


async def _after_crash(context: RunContext, source: str, detail: str, *, last_try: bool) -> str | None:
    """The task's error, or None if an edited harness is itself to blame. Raises Outage to try again."""
    await context.check_that_harnesses_start(source)
    if not is_our_harness(source):
        return None
    # Our own agent's crash is never the model's failure. On a second task it is not about one task either.
    if not last_try or context.agent_has_crashed:
        raise Outage(f"the agent's process ended unexpectedly. {detail}")
    context.agent_has_crashed = True
    return f"The agent's process kept ending unexpectedly. {detail}"


async def _after_giving_up(services: RolloutServices, detail: str) -> str | None:
    """The task's error, or None if the model is to blame. Raises NoUsableReply if the setup may be."""
    if not services.turns:
        return detail  # The model never saw the task, which did not fit its context.
    with services.context.control.waiting():
        if not await services.context.usable_replies.any():
            raise NoUsableReply(detail, services.last_reply)
    return None
