"""Amounts, as whole cents."""


def parse_amount(text):
    return round(float(text) * 100)


def format_amount(cents):
    whole, part = divmod(abs(cents), 100)
    sign = "-" if cents < 0 else ""
    return f"{sign}{whole}.{part:02}"
