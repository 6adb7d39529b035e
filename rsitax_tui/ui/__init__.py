"""The Textual interface. It shows what the ledger computes, and steers runs through the engine's worker."""

import os

# A change waits for Textual's next frame, and it paints only when there is one. It reads this on import.
os.environ.setdefault("TEXTUAL_FPS", "200")
