"""SRN: after a window with failures, rewrite one short note."""

from rsitax_tui.methods import Artifact, Briefing, Lab, Method, State, TaskView, Window
from rsitax_tui.methods.srn.note import (
    NOTE_FILE,
    NOTE_UPDATE,
    NoteParameters,
    Revision,
    failures_in,
    guidance_from,
)
from rsitax_tui.methods.toolkit.forecasts import Calibration


class SimpleReflection(Method[NoteParameters]):
    label = "SRN"
    summary = "Rewrites one short note from the latest failures, and tests nothing."
    learns = "note"
    state_files = (NOTE_FILE,)
    stages = (NOTE_UPDATE,)
    parameters_type = NoteParameters

    def __init__(self, parameters: NoteParameters) -> None:
        super().__init__(parameters)
        self._deployed: tuple[Artifact, ...] = ()
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        return Briefing(guidance=guidance_from(state, lab), artifacts=self._deployed)

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        if not (failures := failures_in(window)):
            lab.decide(None, "none", "No support task failed, so there is nothing to reflect on.")
            return state
        self._calibration.spend()
        note = lab.artifact(f"note {window.number}")
        revision = Revision(lab, state, failures, self.parameters)
        if (revised := await revision.run(lab.conversation(NOTE_UPDATE, note), note)) is None:
            return state
        self._deployed = (note,)
        return revised

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        if not (failures := failures_in(window)):
            return 0
        return await self._calibration.corrected(
            Revision(lab, state, failures, self.parameters).estimate(), lab
        )
