"""ACE: Agentic Context Engineering."""
