"""The Textual interface. It shows what the ledger computes, and steers runs through the engine's worker."""
