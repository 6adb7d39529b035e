"""Keeps the values of the user's secret variables out of everything that is stored or shown."""

import os
import re
from functools import cache

REDACTED = "<redacted>"

_SECRET_NAME = re.compile(r"(KEY|KEY_ID|TOKEN|SECRET|PASSWORD|CREDENTIALS)$", re.IGNORECASE)


def _looks_secret(value: str) -> bool:
    """Replacing a placeholder such as "mock", a number or a path would only damage ordinary text."""
    plain_word = value.isalpha() and len(value) < 16
    return len(value) >= 8 and not (plain_word or value.isdigit() or value.startswith("/"))


@cache
def known_secrets() -> tuple[str, ...]:
    values = {value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    return tuple(sorted(filter(_looks_secret, values), key=len, reverse=True))


def redact(text: str) -> str:
    for secret in known_secrets():
        text = text.replace(secret, REDACTED)
    return text
