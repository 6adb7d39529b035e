"""Stops a run whose every task meets a fault, before all of them have been paid for."""

import contextlib
from collections import deque
from collections.abc import Iterator

from rsitax_tui.core.chat import Message, reasoning_of, text_of, tool_calls_of
from rsitax_tui.core.text import printable
from rsitax_tui.engine.control import ChangeSignal, RunControl
from rsitax_tui.engine.history import History
from rsitax_tui.engine.loop.scoring import NotScored
from rsitax_tui.journal.events import Carried, Cause, Outcome

TASKS_IN_A_ROW = 3
TASKS_WITH_NO_PART = 10
"""More, since an agent sends some files only once it works where they apply."""
_SHOWN_CHARACTERS = 600
_NONE_SCORED = (
    "The last {count} tasks could not be scored, so the run stopped before paying for more. "
    "Remove the cause, then resume with --redo-errors. The last of them: {reason}"
)
_NONE_WORKED = (
    "Every task so far has ended in a crash or an error, so the run stopped before paying for more. "
    "If the setup is at fault, mend it and start a new run. Otherwise resume. The last of them: {reason}"
)
_NO_PART_SENT = (
    f"No request of the first {TASKS_WITH_NO_PART} tasks held any part of your files, so the run stopped "
    "before paying for more. Check where this agent looks for them. If later tasks will use them, resume."
)


class NoUsableReply(NotScored):
    def __init__(self, detail: str, reply: Message) -> None:
        calls = [f"{call.name}({call.raw_arguments})" for call in tool_calls_of(reply)]
        said = "\n".join([text_of(reply), *calls]).strip()
        shown = said or (f"(only reasoning) {reasoning}" if (reasoning := reasoning_of(reply)) else "(empty)")
        super().__init__(
            f"No reply of the model has held a command yet, so nothing was scored. {detail} "
            "Check the server's chat template, tool parser and output limit, then resume. "
            "Or start a new run with --tool-protocol text, or compact for a small model. "
            f"The last reply was:\n{printable(shown)[:_SHOWN_CHARACTERS]}"
        )


def _met_a_fault(outcome: Outcome) -> bool:
    return not outcome.solved and (outcome.ending == "crashed" or bool(outcome.error))


class EarlyStop:
    """It waits for the rollouts under way before it decides, so it does not matter which ends first."""

    def __init__(self, history: History, control: RunControl) -> None:
        outcomes = [step.outcome for step in history.finished_steps.values() if step.outcome]
        self._had_usable_reply = any(outcome.turns and not outcome.aborted for outcome in outcomes)
        self._a_task_worked = not all(map(_met_a_fault, outcomes))
        self._tried = set(history.abandoned_keys)
        self._faults: deque[Outcome] = deque(maxlen=TASKS_IN_A_ROW)
        # It is asked once, so a run that has come further goes on.
        self._awaits_a_part = bool(history.method.dealt_parts) and len(outcomes) < TASKS_WITH_NO_PART
        self._with_no_part = 0
        self._control = control
        self._under_way = self._waiting = 0
        self._changes = ChangeSignal()

    @contextlib.contextmanager
    def rollout(self) -> Iterator[None]:
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
            self._changes.announce()

    def saw_usable_reply(self) -> None:
        self._had_usable_reply = True
        self._changes.announce()

    async def any_usable_reply(self) -> bool:
        """Whether any rollout of the run has had a reply that the agent could act on. Ask within one."""
        self._waiting += 1
        try:
            with self._control.waiting():
                await self._changes.until(lambda: self._had_usable_reply or self._waiting >= self._under_way)
        finally:
            self._waiting -= 1
        return self._had_usable_reply

    async def first_turn_rejected(self, key: str, rejection: str) -> None:
        """Raises NotScored if the model has answered no task, but only once, so that no task blocks a run."""
        if key not in self._tried and not await self.any_usable_reply():
            self._tried.add(key)
            raise NotScored(f"The model has not answered any task, so nothing was scored. {rejection}")

    def task_ended(self, outcome: Outcome) -> None:
        if _met_a_fault(outcome):
            self._faults.append(outcome)
        else:
            self._faults.clear()
            self._a_task_worked = True

    def saw_parts(self, carried: Carried | None) -> None:
        if carried and any(part.sent != "none" for part in carried.parts):
            self._awaits_a_part = False
        elif carried:
            self._with_no_part += 1

    async def before_rollout(self) -> None:
        """Asks the user if a fault keeps repeating. With nobody to ask, it never returns."""
        if self._repeating():
            with self._control.waiting():
                await self._changes.until(lambda: not self._under_way or not self._repeating())
        if repeating := self._repeating():
            self._faults.clear()
            self._awaits_a_part = False
            await self._control.pause_or_fail(*repeating)

    def _repeating(self) -> tuple[Cause, str] | None:
        if self._awaits_a_part and self._with_no_part >= TASKS_WITH_NO_PART:
            return "sandbox", _NO_PART_SENT
        if len(self._faults) < TASKS_IN_A_ROW:
            return None
        last = self._faults[-1]
        if all(outcome.aborted for outcome in self._faults):
            return "backbone", _NONE_SCORED.format(count=TASKS_IN_A_ROW, reason=last.error)
        # Once a task has gone well the setup works, and crashes are a result like any other.
        if not self._a_task_worked:
            return "sandbox", _NONE_WORKED.format(reason=last.error or last.detail)
        return None
