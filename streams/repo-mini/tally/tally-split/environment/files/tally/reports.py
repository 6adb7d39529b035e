"""What people read."""

from .money import format_amount


def statement(entries):
    return "\n".join(f"{label}: {format_amount(cents)}" for label, cents in entries)


def labels_in(ledger):
    return sorted({line.split()[0] for line in ledger.splitlines()})
