"""The tax in agents' own logs."""
