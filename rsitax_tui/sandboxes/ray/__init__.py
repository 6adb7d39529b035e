"""Sandboxes on the nodes of a Ray cluster. Keys, gateway and journal stay on the user's machine."""
