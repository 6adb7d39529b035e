"""EvoSkill."""
