"""The shell that an agent types into."""
