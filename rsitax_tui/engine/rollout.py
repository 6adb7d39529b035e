"""One task, from a fresh sandbox to its grade."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rsitax_tui.agent.host import run_harness
from rsitax_tui.agent.protocol import Assignment
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.engine.context import Context
from rsitax_tui.engine.record import Step
from rsitax_tui.engine.services import RolloutEnded, RolloutServices
from rsitax_tui.engine.supply import Workplace
from rsitax_tui.engine.trace import read_short_trace, read_trace
from rsitax_tui.journal.events import GRADING, Ending, Outcome, Progressed, StepId, StepStarted, Waited
from rsitax_tui.journal.writer import Unwritable
from rsitax_tui.methods.interface import SKILLS_FOLDER, Attempt, Briefing, TaskView
from rsitax_tui.sandboxes.protocol import Progress
from rsitax_tui.streams.protocol import Task

SANDBOX_RETRY_WAITS_S = (1, 4, 15)
_PROGRESS_INTERVAL_S = 1.0


@dataclass(frozen=True)
class Rollout:
    task: Task
    view: TaskView
    instruction: str
    """With the chain's history, and without the briefing."""
    briefing: Briefing
    started: StepStarted
    place: int
    max_tokens: int | None = None
    on_ready: Callable[[], None] = lambda: None


async def roll_out(context: Context, rollout: Rollout) -> Attempt:
    if done := context.record.finished(rollout.started.key, rollout.started.input_digest):
        assert done.outcome is not None
        return _attempt(context, rollout, done.id, done.outcome)
    async with contextlib.AsyncExitStack() as held:
        for seats in context.seats:
            await held.enter_async_context(seats)
        held.enter_context(context.steering.working())
        step = await _despite_outages(context, rollout)
    context.record.writer.checkpoint()
    assert step.outcome is not None
    return _attempt(context, rollout, step.id, step.outcome)


async def _despite_outages(context: Context, rollout: Rollout) -> Step:
    waits = list(SANDBOX_RETRY_WAITS_S)
    while True:
        await context.gateway.until_affordable()
        with context.record.step(rollout.started, rollout.place) as step:
            try:
                step.finish(await _run_and_grade(context, rollout, step))
                return step
            except (Outage, InputError) as error:
                reason = f"Task '{rollout.task.name}': {error}"
                context.record.append(Progressed(step=step.id, text=reason))
                if waits and isinstance(error, Outage):
                    await _wait_for_sandbox(context, step, waits)
                    continue
                bad_input = isinstance(error, InputError) and not context.record.own_spend.tokens
        await context.steering.trouble("sandbox", reason, bad_input=bad_input)
        waits = list(SANDBOX_RETRY_WAITS_S)


async def _wait_for_sandbox(context: Context, step: Step, waits: list[int]) -> None:
    seconds, attempts = waits.pop(0), len(SANDBOX_RETRY_WAITS_S) + 1
    context.record.append(
        Waited(
            step=step.id,
            reason="sandbox lost",
            attempt=attempts - len(waits),
            attempts=attempts,
            seconds=seconds,
        )
    )
    with context.steering.waiting():
        await asyncio.sleep(seconds)


async def _run_and_grade(context: Context, rollout: Rollout, step: Step) -> Outcome:
    progress = _progress_into(context, step)
    source = rollout.briefing.harness or context.seed_harness
    async with context.supply.workplace(rollout.task, progress) as workplace:
        rollout.on_ready()
        assignment = await _assignment(context, rollout, workplace)
        clock = asyncio.timeout(None)
        services = RolloutServices(
            context,
            step,
            workplace,
            clock,
            rollout.task.name,
            source != context.seed_harness,
            rollout.max_tokens,
        )
        ending, detail = await _run_agent(source, assignment, services, rollout.task.agent_timeout_s)
        context.record.append(Progressed(step=step.id, text=GRADING))
        grade = await rollout.task.grade(workplace.sandbox, context.supply.provider, progress)
    return Outcome(
        solved=grade.solved,
        reward=grade.reward,
        ending=ending,
        detail=detail,
        error=grade.error or (detail if ending == "refused" and not grade.solved else None),
        turns=services.turns,
        answered_tokens=services.tokens,
        verifier_log=context.record.writer.put_text(grade.log),
        image=workplace.sandbox.image_digest,
    )


async def _assignment(context: Context, rollout: Rollout, workplace: Workplace) -> Assignment:
    briefing, folder = rollout.briefing, workplace.sandbox.locate("/skills")
    if briefing.skills:
        files = {path: text.encode(errors="replace") for path, text in briefing.skills.items()}
        await workplace.sandbox.upload(files, folder, read_only=True)
    info = context.gateway.info("agent")
    return Assignment(
        instruction=briefed(rollout.instruction, briefing, folder),
        system=briefing.system.replace(SKILLS_FOLDER, folder),
        screen=workplace.terminal.screen(),
        native_tools=context.native_tools,
        context_tokens=info.context_tokens,
        output_tokens=info.output_tokens,
        max_turns=context.spec.max_turns,
    )


def briefed(instruction: str, briefing: Briefing, skills_folder: str = "/skills") -> str:
    guidance = briefing.guidance.replace(SKILLS_FOLDER, skills_folder)
    return f"{instruction.rstrip()}\n\n{guidance}" if guidance.strip() else instruction


async def _run_agent(
    source: str, assignment: Assignment, services: RolloutServices, limit_s: float | None
) -> tuple[Ending, str]:
    jail = await services.context.jail_for(source)
    try:
        async with services.clock as clock:
            clock.reschedule(asyncio.get_running_loop().time() + limit_s if limit_s else None)
            end = await run_harness(source, assignment, services, jail)
    except RolloutEnded as ended:
        return ended.ending, str(ended)
    except TimeoutError:
        if not limit_s:
            raise
        return "time_limit", f"It reached the task's time limit of {limit_s:g} s."
    if end.how == "crashed" and source == services.context.trusted_harness:
        # Our own agent dies only when something outside kills it, which is not the model's failure.
        raise Outage(f"the agent's process ended unexpectedly. {end.detail}")
    return end.how, end.detail


def _progress_into(context: Context, step: Step) -> Progress:
    last = -_PROGRESS_INTERVAL_S

    def progress(line: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _PROGRESS_INTERVAL_S:
            last = time.monotonic()
            # The rollout's own next write fails too, and in a place that can handle it.
            with contextlib.suppress(Unwritable):
                context.record.append(Progressed(step=step.id, text=line[:300]))

    return progress


def _attempt(context: Context, rollout: Rollout, step: StepId, outcome: Outcome) -> Attempt:
    ending = outcome.detail or f"The agent {outcome.ending.replace('_', ' ')}."
    read = read_short_trace if context.gateway.info("update").compact else read_trace
    return Attempt(
        task=rollout.view,
        solved=outcome.solved,
        graded=outcome.reward is not None,
        crashed=outcome.ending == "crashed",
        ending=ending,
        turns=outcome.turns,
        tokens=outcome.answered_tokens,
        receipt=rollout.started.key,
        _read_trace=partial(read, context.record.journal, step, ending),
    )
