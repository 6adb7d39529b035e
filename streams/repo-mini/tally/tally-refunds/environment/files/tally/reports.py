"""What people read."""


def statement(entries):
    return "\n".join(f"{label}: {cents // 100}.{cents % 100:02}" for label, cents in entries)


def labels_in(ledger):
    return sorted({line.split()[0] for line in ledger.splitlines()})
