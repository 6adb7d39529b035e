"""Reading a ledger."""

from .money import parse_amount


def read_entries(ledger):
    entries = []
    for line in ledger.splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        label, amount = line.split()
        entries.append((label, parse_amount(amount)))
    return entries
