"""GEPA, run by its makers' own package."""
