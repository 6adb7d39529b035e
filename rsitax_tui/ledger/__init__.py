"""Folds of a run's events. The only place where a figure is computed."""
