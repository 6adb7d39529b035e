"""One function per role: from the scene that a request sets to the reply."""
