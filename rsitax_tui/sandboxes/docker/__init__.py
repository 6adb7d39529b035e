"""Sandboxes in containers. The docker SDK is imported here and nowhere else."""
