"""Tasks in the format of SWE-Chain-Evo."""
