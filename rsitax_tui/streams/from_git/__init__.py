"""Turns the history of a git repository into a chain of Harbor tasks."""
