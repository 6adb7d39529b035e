"""A state, with the artifact that its cost is charged to."""

from dataclasses import dataclass

from rsitax_tui.core.state import State
from rsitax_tui.methods.interface import Artifact


@dataclass(frozen=True)
class Version:
    artifact: Artifact
    state: State

    @property
    def name(self) -> str:
        return self.artifact.name


def carried(deployed: Version | None, state: State) -> tuple[Artifact, ...]:
    """What a briefing under `state` carries: nothing when it is a candidate's, or before any update."""
    return (deployed.artifact,) if deployed and deployed.state.digest == state.digest else ()
