"""ReasoningBank: distil every task into memories, and retrieve those of the most similar earlier task."""

from rsitax_tui.core.figures import percent
from rsitax_tui.methods import Attempt, Briefing, Lab, Method, Rule, State, TaskView, Window
from rsitax_tui.methods.reasoning_bank.bank import EMBED_KEY, EMBED_QUERY, FOLDER, Bank, BankEntry
from rsitax_tui.methods.reasoning_bank.bundles import (
    EXTRACTION,
    JUDGMENT,
    BankParameters,
    MemoryWriter,
    memory_tokens,
)
from rsitax_tui.methods.toolkit.forecasts import Calibration
from rsitax_tui.methods.toolkit.prompts import Prompts

UNRETRIEVED_MEMORY = Rule("unretrieved_memory", "diagnostic", "Unretrieved memory")
LAZY_MEMORY = Rule("lazy_memory", "relief", "Write a memory only when it is first retrieved")

_prompts = Prompts(__file__)


class ReasoningBank(Method[BankParameters]):
    label = "ReasoningBank"
    summary = "Distils every task into memories, and retrieves those of the most similar one."
    learns = "memories"
    state_files = (f"{FOLDER}*.md",)
    stages = (EMBED_KEY, EMBED_QUERY, JUDGMENT, EXTRACTION)
    rules = (UNRETRIEVED_MEMORY, LAZY_MEMORY)
    schedule = "task"
    embeds = True
    parameters_type = BankParameters

    def __init__(self, parameters: BankParameters) -> None:
        super().__init__(parameters)
        self._bank = Bank()
        self._current: BankEntry | None = None
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        self._current = await self._entry_for(task, state, lab)
        if not self._bank.entries:
            return Briefing()
        query = f"query {task.position}"
        entry = await self._bank.nearest(lab, query, task.instruction, self.parameters.embed_tokens)
        entry.retrieved = True
        if entry.unread and await self._affordable(entry, entry.unread, lab):
            await self._write_memory(entry, entry.unread, state, lab)
        if entry.bundle is None:
            return Briefing()
        system = _prompts("system_compact" if lab.compact else "system", items=entry.bundle.text)
        return Briefing(system=system, artifacts=(entry.artifact,))

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        self._calibration.spend()
        attempt = window.attempts[-1]
        # A fork that edits the state between a task and its update brings a new instance.
        entry = self._current or await self._entry_for(attempt.task, state, lab)
        self._bank.add(entry)
        if self.parameters.lazy_memory:
            entry.unread = attempt
            lab.decide(
                entry.artifact, "none", "Its trajectory will be read only if a later task retrieves it."
            )
        else:
            self._flag(entry, await self._write_memory(entry, attempt, state, lab), window, lab)
        return self._bank.within(state, lab)

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        if self.parameters.lazy_memory:
            return 0
        estimate = memory_tokens(window.attempts[-1], self.parameters, lab)
        return await self._calibration.corrected(estimate, lab)

    @classmethod
    def tasks_an_update_costs(cls, parameters: BankParameters, window: int) -> tuple[float, float]:
        # Two calls each read the trace once, and the rollout sent most of it at every turn.
        return 0.05, 0.4

    async def _entry_for(self, task: TaskView, state: State, lab: Lab) -> BankEntry:
        embed_tokens = self.parameters.embed_tokens
        if self._current is None:
            await self._bank.adopt(state, lab, embed_tokens)
        return await self._bank.keyed(
            lab, f"memory {task.position}", task.name, task.instruction, embed_tokens
        )

    async def _write_memory(self, entry: BankEntry, attempt: Attempt, state: State, lab: Lab) -> list[str]:
        entry.unread = None
        writer = MemoryWriter(lab, entry.artifact, attempt, self.parameters)
        if (bundle := await writer.run()) is None:
            lab.decide(entry.artifact, "rejected", f"There is no memory, because {writer.problem}.")
            return writer.receipts
        self._bank.keep(entry, bundle)
        lab.propose(entry.artifact, self._bank.within(state, lab), bundle.title)
        judged = "a success" if bundle.status == "success" else "a failure"
        verified = "success" if attempt.solved else "fail"
        reason = f"Stored from {attempt.task.name}, which the judge took for {judged}."
        if writer.problem:
            reason += " The reply was cut off, so its unfinished end was dropped."
        lab.decide(entry.artifact, "deployed", reason, judge=bundle.status, verifier=verified)
        return writer.receipts

    def _flag(self, entry: BankEntry, receipts: list[str], window: Window, lab: Lab) -> None:
        if entry.bundle is None:
            entry.wasted = receipts
        else:
            lab.flag(LAZY_MEMORY, receipts, unless_used=entry.artifact)
            if window.tasks_remaining:
                lab.flag(UNRETRIEVED_MEMORY, receipts, unless_used=entry.artifact)
        if not window.tasks_remaining:
            # No briefing names a missing bundle, so only now is it known whether anything asked for it.
            for earlier in self._bank.entries:
                if earlier.wasted and not earlier.retrieved:
                    lab.flag(LAZY_MEMORY, earlier.wasted)

    async def _affordable(self, entry: BankEntry, attempt: Attempt, lab: Lab) -> bool:
        """Work that was put off is done outside any update, where the engine does not apply `--max-tax`."""
        account = await lab.account()
        if account.max_tax is None:
            return True
        forecast = memory_tokens(attempt, self.parameters, lab)
        if account.tax_tokens + forecast <= account.max_tax * account.task_tokens:
            return True
        reason = f"Retrieved, but writing it would take the tax past the cap of {percent(account.max_tax)}."
        lab.decide(entry.artifact, "none", reason, forecast=forecast)
        return False
