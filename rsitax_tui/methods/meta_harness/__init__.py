"""Meta-Harness."""
