"""Simple Reflection with Notes."""
