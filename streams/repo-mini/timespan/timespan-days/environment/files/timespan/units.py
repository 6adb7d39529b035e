"""Seconds in each unit, largest first."""

UNITS = {"h": 3600, "m": 60, "s": 1}
