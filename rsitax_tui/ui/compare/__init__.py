"""Compare and race: runs side by side."""
