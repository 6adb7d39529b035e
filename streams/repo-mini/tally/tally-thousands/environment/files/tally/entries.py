"""Reading a ledger."""


def read_entries(ledger):
    entries = []
    for line in ledger.splitlines():
        label, amount = line.split()
        entries.append((label, round(float(amount) * 100)))
    return entries
