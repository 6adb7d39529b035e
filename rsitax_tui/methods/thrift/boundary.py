"""The record of one boundary's choice, with its arithmetic."""

from typing import Literal

from rsitax_tui.methods import Artifact, Window
from rsitax_tui.methods.thrift.allowance import Allowance

_CHOICES = {"keep": "Keep the state", "note": "Revise the note", "harness": "Try a harness change"}


class Boundary:
    def __init__(self, allowance: Allowance, window: Window) -> None:
        self.allowance = allowance
        self.window = window
        self.facts: dict[str, float] = {"tasks_remaining": window.tasks_remaining}
        self.subject: Artifact | None = None
        """What is being paid for."""

    def work_on(self, name: str) -> Artifact:
        """What was spent on reaching this choice is charged to it too."""
        artifact = self.allowance.lab.artifact(name)
        if self.subject:
            self.allowance.lab.reassign(self.subject, artifact)
        self.subject = artifact
        return artifact

    def choose(self, choice: Literal["keep", "note", "harness"], reason: str) -> None:
        self.allowance.lab.decide(None, "none", f"{_CHOICES[choice]}. {reason}", choice=choice, **self.facts)
