"""Simple Reflection with Notes. These two names are public, so that an own method can start from it."""

from rsitax_tui.methods.srn.method import SRN, NoteParameters

__all__ = ["SRN", "NoteParameters"]
