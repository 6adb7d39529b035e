from .entries import read_entries
from .money import format_amount, parse_amount
from .reports import labels_in, statement

__all__ = ["format_amount", "labels_in", "parse_amount", "read_entries", "statement"]
