"""Amounts, as whole cents."""


def parse_amount(text):
    return round(float(text.replace(",", "")) * 100)


def format_amount(cents):
    whole, part = divmod(abs(cents), 100)
    sign = "-" if cents < 0 else ""
    return f"{sign}{whole}.{part:02}"


def split(cents, ways):
    share, left = divmod(cents, ways)
    return [share + 1] * left + [share] * (ways - left)
