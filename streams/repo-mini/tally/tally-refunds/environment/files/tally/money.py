"""Amounts, as whole cents."""


def parse_amount(text):
    return round(float(text) * 100)


def format_amount(cents):
    return f"{cents // 100}.{cents % 100:02}"
