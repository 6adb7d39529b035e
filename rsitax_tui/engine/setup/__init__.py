"""Setting a run up: checks an order, and opens its stream, method, models and sandboxes."""
