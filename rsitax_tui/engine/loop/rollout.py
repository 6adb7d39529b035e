"""One task, from a fresh sandbox to its grade."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rsitax_tui.agent.outside.workplace import Workplace
from rsitax_tui.core.categories import Category
from rsitax_tui.core.errors import DiskFull, InputError, Outage
from rsitax_tui.core.place import Place
from rsitax_tui.engine import failures
from rsitax_tui.engine.loop.agent_end import AgentEnd
from rsitax_tui.engine.loop.checks import Checking
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.loop.harness import run_our_agent
from rsitax_tui.engine.loop.outside import run_outside_agent
from rsitax_tui.engine.loop.own_memory import keep_memory, left_memory
from rsitax_tui.engine.loop.placing import FilePlacer
from rsitax_tui.engine.loop.rollout_files import RolloutFiles
from rsitax_tui.engine.loop.sandbox_pool import TaskSandbox
from rsitax_tui.engine.loop.scoring import NotScored
from rsitax_tui.engine.loop.services import RolloutServices
from rsitax_tui.engine.loop.trace import read_short_trace, read_trace
from rsitax_tui.engine.loop.work import mark_start, measure_changes
from rsitax_tui.engine.recorder import OpenStep
from rsitax_tui.journal.events import (
    GRADING,
    Cause,
    KeptMemory,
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
    given: RolloutFiles = field(default_factory=RolloutFiles)


async def roll_out(context: RunContext, rollout: Rollout) -> Attempt:
    if done := context.recorder.finished(rollout.started, rollout.place):
        assert done.outcome is not None
        return _attempt(context, replace(rollout, started=done.started), done.id, done.outcome)
    async with contextlib.AsyncExitStack() as held:
        for slots in context.slots:
            await held.enter_async_context(slots)
        await held.enter_async_context(context.gateway.admission.room_for_a_rollout())
        held.enter_context(context.control.working())
        await context.early_stop.before_rollout()
        step = await _despite_outages(context, rollout)
        context.early_stop.saw_parts(step.carried)
        context.gateway.admission.rollout_cost.measured(step.spend)
    context.recorder.writer.checkpoint()
    assert step.outcome is not None
    return _attempt(context, rollout, step.id, step.outcome)


async def _despite_outages(context: RunContext, rollout: Rollout) -> OpenStep:
    waits = list(failures.SANDBOX_RETRY_WAITS_S)
    while True:
        await context.gateway.admission.until_affordable()
        bad_input = False
        with context.recorder.step(rollout.started, rollout.place) as step:
            try:
                with context.early_stop.rollout():
                    step.finish(outcome := await _run_and_grade(context, rollout, step, last_try=not waits))
                    if rollout.started.category is Category.TASK:
                        context.early_stop.task_ended(outcome)
                return step
            except NotScored as error:
                cause: Cause = "backbone"
                then, reason = error.then, f"Task '{rollout.task.name}': {error}"
            except (Outage, OSError, InputError) as error:
                cause, then = failures.after_exception(error)
                reason = f"Task '{rollout.task.name}': {failures.describe(error)}"
                bad_input = isinstance(error, InputError) and not context.recorder.history.own_spend.tokens
            context.recorder.append(Progressed(step=step.id, text=reason))
            if waits and then is failures.RETRY:
                await _wait_for_next_try(context, step, cause, waits)
                continue
        if cause == "backbone":
            # A budget that is spent as well is the first thing to put right.
            await context.gateway.admission.until_affordable()
        await context.control.pause_or_fail(
            cause if cause in ("disk", "backbone") else "sandbox", reason, bad_input=bad_input
        )
        waits = list(failures.SANDBOX_RETRY_WAITS_S)


async def _wait_for_next_try(context: RunContext, step: OpenStep, cause: Cause, waits: list[int]) -> None:
    seconds, attempts = waits.pop(0), len(failures.SANDBOX_RETRY_WAITS_S) + 1
    context.recorder.append(
        Waited(
            step=step.id,
            reason="agent stopped waiting" if cause == "backbone" else "sandbox lost",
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
    checking = Checking(context, rollout.task, step, progress)
    async with context.pool.task_sandbox(rollout.task, progress) as task_sandbox:
        rollout.on_ready()
        services = RolloutServices(
            context,
            step,
            task_sandbox,
            asyncio.timeout(None),
            rollout.task.name,
            source != context.seed_harness,
            rollout.max_tokens,
        )
        agent, user = context.agent, rollout.task.agent_user
        workplace = await Workplace.open(agent, task_sandbox.sandbox, user) if agent else None
        began_with_room = last_try and await _has_room(task_sandbox)
        try:
            is_measured = rollout.started.category is Category.TASK and await mark_start(task_sandbox.sandbox)
            given = rollout.given.without_solution(rollout.task.solution_paths)
            placer = FilePlacer(given, task_sandbox.sandbox, workplace)
            await placer.place(rollout.briefing.skills)
            end = await _run_agent(rollout, source, services, workplace, progress, last_try=last_try)
            denied = await _why_not_scored(services, end)
            memory = await keep_memory(context, step, placer)
            if denied:
                return _outcome(services, AgentEnd("refused", denied), error=denied, memory=memory)
            await placer.remove()
            context.recorder.append(Progressed(step=step.id, text=GRADING))
            changes = await measure_changes(task_sandbox.sandbox) if is_measured else None
            await checking.copy_work(task_sandbox.sandbox)
            grade = await rollout.task.grade(task_sandbox.sandbox, context.pool.provider, progress)
        except DiskFull:
            # A disk that empties between tries is filled by the task. On a second task it is too small.
            if not began_with_room or await _has_room(task_sandbox) or context.task_has_filled_disk:
                raise
            context.task_has_filled_disk = True
            return _outcome(services, AgentEnd("crashed", _FILLED_DISK), error=_FILLED_DISK)
    checks = await checking.results()
    await _refuse_if_edited(rollout.task)
    # The model never saw a task that does not fit its context.
    unseen = None if services.turns or services.edited_harness else services.rejection or None
    graded = {
        "solved": grade.solved,
        "reward": grade.reward,
        "verifier_log": context.recorder.writer.put_text(grade.log),
        "checks": checks,
        "changes": changes,
    }
    error = None if grade.solved else grade.error or unseen
    return _outcome(services, end, error=error, memory=memory).model_copy(update=graded)


async def _why_not_scored(services: RolloutServices, end: AgentEnd) -> str | None:
    """None if the rollout is scored. Raises NotScored if it is to be run again."""
    denial = services.denials.standing(end.ending)
    if denial and denial.then is not failures.RETURN:
        raise NotScored(f"The task was not scored. {denial.reason}", denial.then)
    if services.rejection and not (services.turns or services.edited_harness or (denial and denial.final)):
        await services.context.early_stop.first_turn_rejected(services.step.started.key, services.rejection)
    return denial.reason if denial else None


def _outcome(
    services: RolloutServices, end: AgentEnd, *, error: str | None, memory: KeptMemory | None = None
) -> Outcome:
    """Of a rollout that has no grade."""
    return Outcome(
        solved=False,
        reward=None,
        ending=end.ending,
        detail=end.detail,
        error=error,
        turns=services.turns,
        answered_tokens=services.tokens,
        memory=memory,
        image=services.task_sandbox.sandbox.image_digest,
        withheld=end.ending == "refused",
    )


async def _run_agent(
    rollout: Rollout,
    source: str,
    services: RolloutServices,
    workplace: Workplace | None,
    progress: Progress,
    *,
    last_try: bool,
) -> AgentEnd:
    briefing, sandbox, limit_s = rollout.briefing, services.task_sandbox.sandbox, rollout.task.agent_timeout_s
    folder = sandbox.locate("/skills")
    task = briefed(rollout.instruction, briefing, folder)
    if workplace:
        return await run_outside_agent(workplace, task, services, limit_s, progress)
    system = briefing.system.replace(SKILLS_FOLDER, folder)
    return await run_our_agent(source, task, system, services, limit_s, last_try=last_try)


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


def briefed(instruction: str, briefing: Briefing, skills_folder: str = "/skills") -> str:
    guidance = briefing.guidance.replace(SKILLS_FOLDER, skills_folder)
    return f"{instruction.rstrip()}\n\n{guidance}" if guidance.strip() else instruction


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
        graded=outcome.reward is not None and not outcome.withheld,
        crashed=outcome.ending == "crashed",
        ending=ending,
        turns=outcome.turns,
        tokens=outcome.answered_tokens,
        receipt=rollout.started.key,
        _read_trace=trace,
        scored=not outcome.withheld,
        _read_memory=lambda: left_memory(context.recorder.journal, rollout.started.key, outcome.memory),
    )
