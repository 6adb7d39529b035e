"""Agents that are not ours: how one is described, and where the user's copy of it is."""
