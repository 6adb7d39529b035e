"""thrift: keep a note whose every line earns its tokens."""

from collections.abc import Sequence

from pydantic import Field

from rsitax_tui.core.figures import counted, percent
from rsitax_tui.core.spec import Rate
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.methods import Account, Artifact, Briefing, Lab, Method, State, TaskView, Window
from rsitax_tui.methods.srn.method import NOTE_FILE, NOTE_UPDATE, NoteParameters, guidance_from
from rsitax_tui.methods.thrift.allowance import CapReached, UpdateChoice
from rsitax_tui.methods.thrift.editing import EditRequest
from rsitax_tui.methods.thrift.evidence import Finding, Novelty, Observation
from rsitax_tui.methods.thrift.note import Line, Note


class ThriftParameters(NoteParameters):
    cap: Rate = Field(default=0.1, description="Tax rate to stay under, as 10% or 0.1.")
    patience: int = Field(default=16, ge=1, description="Tasks that a line may go without helping.")


class Thrift(Method[ThriftParameters]):
    label = "thrift"
    summary = "Pays only for what is new, and drops each line of its note that stops earning its tokens."
    learns = "note"
    state_files = (NOTE_FILE, HARNESS_FILE)
    stages = (NOTE_UPDATE,)
    experimental = True
    parameters_type = ThriftParameters

    def __init__(self, parameters: ThriftParameters) -> None:
        super().__init__(parameters)
        self._deployed: tuple[Artifact, ...] = ()
        self._note = Note()
        self._novelty = Novelty()
        self._work_tokens = 0
        """The tokens of this chain's work, less those that only carried the state."""
        self._earlier_tax: int | None = None

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        # It writes no harness, but keeps one that it was given or that an earlier release deployed.
        harness = state.get(HARNESS_FILE)
        return Briefing(guidance=guidance_from(state, lab), harness=harness, artifacts=self._deployed)

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        latest = {attempt.task.position: attempt for attempt in (*window.support, *window.attempts)}
        seen = {position: Observation.of(attempt) for position, attempt in latest.items()}
        self._charge([seen[attempt.task.position] for attempt in window.attempts], state, lab)
        choice = self._open_choice(window, await lab.account(), lab)
        support = [seen[attempt.task.position] for attempt in window.support]
        try:
            state = await self._improve(choice, self._novelty.findings(support, self._note.text), state)
        except CapReached:
            reason = f"Stopped: one more call would pass the cap of {percent(choice.facts['tax_cap'])}."
            lab.decide(choice.subject, "rejected", reason)
        if self._note.lines or NOTE_FILE in state:
            lab.show("What each line costs", self._note.rows())
        return state

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        """It keeps to `--max-tax` by itself, and can then still choose the cheaper update."""
        return 0

    @classmethod
    def tasks_an_update_costs(cls, parameters: ThriftParameters, window: int) -> tuple[float, float]:
        # It makes at most a short call, and runs no task again.
        return 0, 0.5

    def _charge(self, scored: Sequence[Observation], state: State, lab: Lab) -> None:
        self._note.follow(state.get(NOTE_FILE, ""), lab.count_tokens)
        each_turn = lab.count_tokens(guidance_from(state, lab).strip())
        for seen in scored:
            self._note.charge(seen)
            self._work_tokens += max(seen.attempt.tokens - each_turn * seen.attempt.turns, 0)

    def _open_choice(self, window: Window, account: Account, lab: Lab) -> UpdateChoice:
        """The cap is a share of the work without its carrying, so a longer note never earns more to spend."""
        if self._earlier_tax is None:
            self._earlier_tax = account.tax_tokens
        cap = self.parameters.cap if account.max_tax is None else min(self.parameters.cap, account.max_tax)
        ceiling = min(self._earlier_tax + int(cap * self._work_tokens), int(cap * account.task_tokens))
        choice = UpdateChoice(lab, ceiling, window)
        choice.facts |= {
            "tax_cap": cap,
            "task_tokens": account.task_tokens,
            "work_tokens": self._work_tokens,
            "tax_tokens": account.tax_tokens,
            "allowance": max(ceiling - account.tax_tokens, 0),
        }
        return choice

    async def _improve(self, choice: UpdateChoice, findings: Sequence[Finding], state: State) -> State:
        before = list(self._note.lines)
        why_no_edit = await self._edit_note(choice, findings)
        idle = self._note.idle(self.parameters.patience)
        self._note.drop(idle)
        if self._note.lines != before:
            over = self._note.past_limit(self.parameters.note_tokens)
            self._note.drop(over)
            # A new line that does not fit would only be written and dropped again.
            for line in (*idle, *(line for line in over if line in before)):
                self._novelty.forget(line.text)
        if self._note.lines != before:
            return self._deploy_note(choice, state, before, idle)
        choice.keep(why_no_edit)
        return state

    async def _edit_note(self, choice: UpdateChoice, findings: Sequence[Finding]) -> str:
        """Reads as many findings as the cap allows. Returns the reason to give if nothing changes."""
        if not findings:
            return "These tasks showed nothing that the note or an earlier update has not dealt with."
        lab, left = choice.lab, await choice.left()
        alone = [EditRequest(lab, self._note, [finding], self.parameters).forecast() for finding in findings]
        choice.facts["note_forecast"] = cheapest = min(alone)
        if cheapest > left:
            return f"Editing the note would cost about {cheapest:,} tokens, and the cap leaves {left:,}."
        request = EditRequest(lab, self._note, [], self.parameters)
        for finding in findings:
            longer = EditRequest(lab, self._note, [*request.findings, finding], self.parameters)
            if (forecast := longer.forecast()) <= left:
                request, choice.facts["note_forecast"] = longer, forecast
        choice.facts["tasks_read"] = len(request.findings)
        edit = await request.ask(choice.conversation(NOTE_UPDATE))
        if edit.problem:
            return f"The note stays, because {edit.problem}."
        price = (left - await choice.left()) // max(len(edit.add), 1)
        self._note.drop(edit.drop)
        self._note.lines += [Line(text, lab.count_tokens(text), price) for text in edit.add]
        for finding in request.findings:
            # Only a small model's lines are checked against the output. Another's may be wrong.
            self._novelty.mark_read(finding, covered=lab.compact and self._note.covers(finding.observation))
        return f"Read {counted(len(request.findings), 'task')}, and found nothing to add or drop."

    def _deploy_note(
        self, choice: UpdateChoice, state: State, before: Sequence[Line], idle: Sequence[Line]
    ) -> State:
        lab = choice.lab
        added = sum(line not in before for line in self._note.lines)
        replaced = len(before) + added - len(self._note.lines) - len(idle)
        changes = []
        if added:
            changes.append(f"added {counted(added, 'line')}")
        if replaced:
            changes.append(f"dropped {counted(replaced, 'line')} as wrong, outdated or past the limit")
        if idle:
            changes.append(f"dropped {counted(len(idle), 'line')} that had stopped helping")
        summary = f"{' and '.join(changes).capitalize()}."
        read = int(choice.facts.get("tasks_read", 0))
        choice.choose(
            "note", f"{counted(read, 'task')} showed something new." if read else "It costs nothing."
        )
        artifact = choice.artifact()
        revised = state.with_files({NOTE_FILE: self._note.text})
        lab.propose(artifact, revised, summary)
        tokens = lab.count_tokens(self._note.text)
        lab.decide(artifact, "deployed", summary, tokens=tokens, limit=self.parameters.note_tokens)
        self._deployed = (artifact,)
        return revised
