"""The public interface for writing a method. Everything else in `rsitax_tui` is private."""

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import ContextOverflow
from rsitax_tui.core.state import State
from rsitax_tui.methods.interface import (
    SKILLS_FOLDER,
    Account,
    Artifact,
    Attempt,
    Briefing,
    Conversation,
    Lab,
    Method,
    Parameters,
    Reply,
    Rule,
    Stage,
    TaskView,
    Vector,
    Window,
)

__all__ = [
    "SKILLS_FOLDER",
    "Account",
    "Artifact",
    "Attempt",
    "Briefing",
    "Category",
    "ContextOverflow",
    "Conversation",
    "Lab",
    "Method",
    "Parameters",
    "Reply",
    "Rule",
    "Stage",
    "State",
    "TaskView",
    "Vector",
    "Window",
]
