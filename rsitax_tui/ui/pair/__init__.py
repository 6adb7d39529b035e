"""One task under two runs, side by side."""
