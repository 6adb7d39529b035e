"""Keeps the values of the user's secret variables out of everything that is stored or shown."""

import os
import re
from functools import cache

REDACTED = "<redacted>"

_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)
# Shorter values are placeholders such as "mock", and replacing them would damage ordinary text.
_SHORTEST_SECRET = 8


@cache
def known_secrets() -> tuple[str, ...]:
    values = {value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    secrets = [value for value in values if len(value) >= _SHORTEST_SECRET and not value.startswith("/")]
    return tuple(sorted(secrets, key=len, reverse=True))


def redact(text: str) -> str:
    for secret in known_secrets():
        text = text.replace(secret, REDACTED)
    return text
