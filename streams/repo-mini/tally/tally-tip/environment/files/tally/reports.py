"""What people read."""

from .entries import read_entries
from .money import format_amount


def statement(entries):
    return "\n".join(f"{label}: {format_amount(cents)}" for label, cents in entries)


def labels_in(ledger):
    return sorted({label for label, _ in read_entries(ledger)})


def totals(entries):
    sums = {}
    for label, cents in entries:
        sums[label] = sums.get(label, 0) + cents
    return sorted(sums.items())
