"""The only way to a model: budgets, retries, and a record of every attempt."""
