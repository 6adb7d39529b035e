from .entries import read_entries
from .money import format_amount, parse_amount, split
from .reports import labels_in, statement, totals

__all__ = ["format_amount", "labels_in", "parse_amount", "read_entries", "split", "statement", "totals"]
