"""Models: presets and prices, one attempt at a call, and token counts."""
