"""Holds the keys that the user pasted, and keeps all secrets out of everything that is stored or shown."""

import os
import re
from collections.abc import Mapping
from functools import cache

REDACTED = "<redacted>"

_SECRET_NAME = re.compile(r"(KEY|KEY_ID|TOKEN|SECRET|PASSWORD|CREDENTIALS)$", re.IGNORECASE)

# Not in the environment, which every child process would inherit, and which a task may be allowed to read.
_pasted: dict[str, str] = {}


def pasted_keys() -> dict[str, str]:
    """By the address or the provider that each is for. An empty one says that none is needed there."""
    return dict(_pasted)


def hold_keys(keys: Mapping[str, str]) -> None:
    _pasted.update(keys)
    known_secrets.cache_clear()


def _looks_secret(value: str) -> bool:
    """Replacing a placeholder such as "mock", a number or a path would only damage ordinary text."""
    plain_word = value.isalpha() and len(value) < 16
    return len(value) >= 8 and not (plain_word or value.isdigit() or value.startswith("/"))


@cache
def known_secrets() -> tuple[str, ...]:
    values = {value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    values |= set(_pasted.values())
    return tuple(sorted(filter(_looks_secret, values), key=len, reverse=True))


def redact(text: str) -> str:
    for secret in known_secrets():
        text = text.replace(secret, REDACTED)
    return text
