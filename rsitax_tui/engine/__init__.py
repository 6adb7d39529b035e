"""The stream loop, the metered gateway, rollouts, budgets, resume and the worker process."""
