"""Sandboxes made of this machine's own programs: bubblewrap and the host."""
