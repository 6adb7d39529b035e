"""A stand-in for a model, which plays every role from the scripts that tasks carry."""
