"""RRSI."""
