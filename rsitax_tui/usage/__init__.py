"""The tax that a person already pays, read from their agents' own logs."""
