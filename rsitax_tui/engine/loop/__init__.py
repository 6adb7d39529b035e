"""The loop: scores tasks, and lets the method update between them."""
