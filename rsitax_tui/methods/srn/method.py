"""SRN: after a window with failures, rewrite one short note."""

from rsitax_tui.methods import Account, Artifact, Briefing, Lab, Method, State, TaskView, Window
from rsitax_tui.methods.srn.note import NOTE_UPDATE, NoteParameters, Revision, guidance_from
from rsitax_tui.methods.toolkit.forecasts import Calibration, tokens_in


class SimpleReflection(Method[NoteParameters]):
    label = "SRN"
    summary = "Rewrites one short note from the latest failures, and tests nothing."
    learns = "note"
    stages = (NOTE_UPDATE,)
    parameters_type = NoteParameters

    def __init__(self, parameters: NoteParameters) -> None:
        super().__init__(parameters)
        self._deployed: tuple[Artifact, ...] = ()
        self._state = State()
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        self._state = state
        return Briefing(guidance=guidance_from(state), artifacts=self._deployed)

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        revision = self._revision(window, state)
        if not revision.failures:
            lab.decide(None, "none", "No support task failed, so there is nothing to reflect on.")
            return state
        self._calibration.spend()
        artifact = lab.artifact(f"note {window.number}")
        if (revised := await revision.run(lab, artifact)) is None:
            return state
        self._deployed = (artifact,)
        return revised

    def forecast(self, window: Window, account: Account) -> int:
        revision = self._revision(window, self._state)
        if not revision.failures:
            return 0
        prompt = tokens_in(revision.draft())
        return self._calibration.correct(prompt + min(prompt // 2, self.parameters.note_tokens), account)

    def _revision(self, window: Window, state: State) -> Revision:
        return Revision(state, [attempt for attempt in window.support if not attempt.solved], self.parameters)
