"""One task, from a fresh sandbox to its grade."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass

from rsitax_tui.agent.host import Assignment, run_harness
from rsitax_tui.core.errors import DiskFull, InputError, Outage
from rsitax_tui.core.place import Place
from rsitax_tui.engine import failures
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.loop.sandbox_pool import TaskSandbox
from rsitax_tui.engine.loop.services import RolloutEnded, RolloutServices
from rsitax_tui.engine.loop.trace import read_short_trace, read_trace
from rsitax_tui.engine.loop.unusable import NoUsableReply
from rsitax_tui.engine.recorder import OpenStep
from rsitax_tui.engine.release import is_our_harness
from rsitax_tui.journal.events import (
    GRADING,
    Cause,
    Ending,
    Outcome,
    Progressed,
    StepId,
    StepStarted,
    Waited,
)
from rsitax_tui.journal.writer import Unwritable
from rsitax_tui.methods.interface import SKILLS_FOLDER, Attempt, Briefing, TaskView
from rsitax_tui.sandboxes.protocol import Progress
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.protocol import Task

_PROGRESS_INTERVAL_S = 1.0
_FILLED_DISK = "The disk had room when the task began, and filled while it ran."


@dataclass(frozen=True)
class Rollout:
    task: Task
    view: TaskView
    instruction: str
    """With the chain's history, and without the briefing."""
    briefing: Briefing
    started: StepStarted
    place: Place
    max_tokens: int | None = None
    on_ready: Callable[[], None] = lambda: None


async def roll_out(context: RunContext, rollout: Rollout) -> Attempt:
    if done := context.recorder.finished(rollout.started, rollout.place):
        assert done.outcome is not None
        return _attempt(context, rollout, done.id, done.outcome)
    async with contextlib.AsyncExitStack() as held:
        for slots in context.slots:
            await held.enter_async_context(slots)
        held.enter_context(context.control.working())
        step = await _despite_outages(context, rollout)
    context.recorder.writer.checkpoint()
    assert step.outcome is not None
    return _attempt(context, rollout, step.id, step.outcome)


async def _despite_outages(context: RunContext, rollout: Rollout) -> OpenStep:
    waits = list(failures.SANDBOX_RETRY_WAITS_S)
    while True:
        await context.gateway.until_affordable()
        bad_input = False
        with context.recorder.step(rollout.started, rollout.place) as step:
            try:
                with context.usable_replies.rollout():
                    step.finish(await _run_and_grade(context, rollout, step, last_try=not waits))
                return step
            except NoUsableReply as error:
                cause: Cause = "backbone"
                reason = f"Task '{rollout.task.name}': {error}"
            except (Outage, OSError, InputError) as error:
                cause, then = failures.after_exception(error)
                reason = f"Task '{rollout.task.name}': {failures.describe(error)}"
                context.recorder.append(Progressed(step=step.id, text=reason))
                if waits and then is failures.RETRY:
                    await _wait_for_sandbox(context, step, waits)
                    continue
                bad_input = isinstance(error, InputError) and not context.recorder.history.own_spend.tokens
        if cause == "backbone":
            # A budget that is spent as well is the first thing to put right.
            await context.gateway.until_affordable()
        await context.control.pause_or_fail(
            cause if cause in ("disk", "backbone") else "sandbox", reason, bad_input=bad_input
        )
        waits = list(failures.SANDBOX_RETRY_WAITS_S)


async def _wait_for_sandbox(context: RunContext, step: OpenStep, waits: list[int]) -> None:
    seconds, attempts = waits.pop(0), len(failures.SANDBOX_RETRY_WAITS_S) + 1
    context.recorder.append(
        Waited(
            step=step.id,
            reason="sandbox lost",
            attempt=attempts - len(waits),
            attempts=attempts,
            seconds=seconds,
        )
    )
    with context.control.waiting():
        await asyncio.sleep(seconds)


async def _run_and_grade(context: RunContext, rollout: Rollout, step: OpenStep, *, last_try: bool) -> Outcome:
    await _refuse_if_edited(rollout.task)
    progress = _progress_into(context, step)
    source = rollout.briefing.harness or context.seed_harness
    async with context.pool.task_sandbox(rollout.task, progress) as task_sandbox:
        rollout.on_ready()
        assignment = await _assignment(context, rollout, task_sandbox)
        clock = asyncio.timeout(None)
        services = RolloutServices(
            context,
            step,
            task_sandbox,
            clock,
            rollout.task.name,
            source != context.seed_harness,
            rollout.max_tokens,
        )
        began_with_room = last_try and await _has_room(task_sandbox)
        try:
            ending, detail = await _run_agent(source, assignment, services, rollout.task.agent_timeout_s)
            error = detail if ending == "refused" else None
            if ending == "crashed":
                error = await _after_crash(context, source, detail, last_try=last_try)
            elif ending == "gave_up" and not services.edited_harness:
                error = await _after_giving_up(services, detail)
            elif ending == "completed":
                context.usable_replies.saw_one()
            context.recorder.append(Progressed(step=step.id, text=GRADING))
            grade = await rollout.task.grade(task_sandbox.sandbox, context.pool.provider, progress)
        except DiskFull:
            # A disk that empties between tries is filled by the task. On a second task it is too small.
            if not began_with_room or await _has_room(task_sandbox) or context.task_has_filled_disk:
                raise
            context.task_has_filled_disk = True
            return Outcome(
                solved=False,
                reward=None,
                ending="crashed",
                detail=_FILLED_DISK,
                error=_FILLED_DISK,
                turns=services.turns,
                answered_tokens=services.tokens,
                image=task_sandbox.sandbox.image_digest,
            )
    await _refuse_if_edited(rollout.task)
    return Outcome(
        solved=grade.solved,
        reward=grade.reward,
        ending=ending,
        detail=detail,
        error=None if grade.solved else grade.error or error,
        turns=services.turns,
        answered_tokens=services.tokens,
        verifier_log=context.recorder.writer.put_text(grade.log),
        image=task_sandbox.sandbox.image_digest,
    )


async def _has_room(task_sandbox: TaskSandbox) -> bool:
    try:
        await task_sandbox.sandbox.check_disk(nearly=True)
    except DiskFull:
        return False
    return True


async def _refuse_if_edited(task: Task) -> None:
    if await in_thread(task.was_edited):
        raise InputError(
            "its files were changed while the run was under way. Undo the changes, "
            "or resume with --allow-changes to go on with a warning on record."
        )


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


async def _assignment(context: RunContext, rollout: Rollout, task_sandbox: TaskSandbox) -> Assignment:
    briefing, folder = rollout.briefing, task_sandbox.sandbox.locate("/skills")
    if briefing.skills:
        files = {path: text.encode(errors="replace") for path, text in briefing.skills.items()}
        await task_sandbox.sandbox.upload(files, folder, read_only=True)
    info = context.gateway.info("agent")
    return Assignment(
        instruction=briefed(rollout.instruction, briefing, folder),
        system=briefing.system.replace(SKILLS_FOLDER, folder),
        screen=task_sandbox.terminal.screen(),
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
        deadline = services.clock.when()
        # Any other timeout, such as a socket's, is an outside fault.
        if deadline is None or not (
            services.clock.expired() or deadline <= asyncio.get_running_loop().time()
        ):
            raise
        return "time_limit", f"It reached the task's time limit of {limit_s:g} s."
    return end.how, end.detail


def _progress_into(context: RunContext, step: OpenStep) -> Progress:
    last = -_PROGRESS_INTERVAL_S

    def progress(line: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _PROGRESS_INTERVAL_S:
            last = time.monotonic()
            # The rollout's own next write fails too, and in a place that can handle it.
            with contextlib.suppress(Unwritable):
                context.recorder.append(Progressed(step=step.id, text=line[:300]))

    return progress


def _attempt(context: RunContext, rollout: Rollout, step: StepId, outcome: Outcome) -> Attempt:
    ending = outcome.detail or f"The agent {outcome.ending.replace('_', ' ')}."

    def trace() -> str:
        # A trace is the one thing that a user's method reads whose text changes between releases.
        context.recorder.expects_other_inputs = True
        if context.gateway.info("update").compact:
            return read_short_trace(context.recorder.journal, step, ending)
        return read_trace(context.recorder.journal, step, ending, rollout.view.instruction)

    return Attempt(
        task=rollout.view,
        solved=outcome.solved,
        graded=outcome.reward is not None,
        crashed=outcome.ending == "crashed",
        ending=ending,
        turns=outcome.turns,
        tokens=outcome.answered_tokens,
        receipt=rollout.started.key,
        _read_trace=trace,
    )
