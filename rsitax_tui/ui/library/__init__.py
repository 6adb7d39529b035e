"""The library of saved and live runs."""
