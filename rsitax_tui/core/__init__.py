"""Plain data types and small helpers that every other package may import."""
