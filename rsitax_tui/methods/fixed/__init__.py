"""The method that gives the agent a person's own instruction files and skills."""
