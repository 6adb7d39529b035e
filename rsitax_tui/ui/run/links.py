"""Where Enter leads. A row that has one of these as its value is followed by the screen."""

from dataclasses import dataclass
from typing import TypeAlias

from rsitax_tui.journal.events import StepId
from rsitax_tui.ledger.steps import Tally


@dataclass(frozen=True)
class ToCalls:
    """The calls behind a figure."""

    title: str
    spend: Tally


@dataclass(frozen=True)
class ToStep:
    step: StepId


@dataclass(frozen=True)
class ToVersion:
    number: int


@dataclass(frozen=True)
class ToArtifact:
    artifact: str


Link: TypeAlias = ToCalls | ToStep | ToVersion | ToArtifact
