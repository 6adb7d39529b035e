"""What people read."""

from .money import format_amount


def statement(entries):
    return "\n".join(f"{label}: {format_amount(cents)}" for label, cents in entries)


def labels_in(ledger):
    return sorted({line.split()[0] for line in ledger.splitlines()})


def totals(entries):
    sums = {}
    for label, cents in entries:
        sums[label] = sums.get(label, 0) + cents
    return sorted(sums.items())
