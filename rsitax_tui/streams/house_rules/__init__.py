"""Makes the `house-rules` stream: chores in an invented workplace whose conventions a seed draws."""
