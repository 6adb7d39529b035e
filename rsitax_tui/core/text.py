"""The one sanitiser for text from users, tasks and models, and the plain forms of what users type."""

import re
from collections.abc import Sequence

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Controls, lone surrogates, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with nothing left that a terminal would act on. Line feeds and tabs stay."""
    return _UNPRINTABLE.sub("\ufffd", _ESCAPE_SEQUENCE.sub("", text.replace("\r\n", "\n")))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def first_few(names: Sequence[str], most: int, *, count_rest: bool = True) -> str:
    """Such as "a, b and 3 more", or "a, b and more"."""
    listed, rest = ", ".join(names[:most]), len(names) - most
    if rest <= 0:
        return listed
    return f"{listed} and {rest:,} more" if count_rest else f"{listed} and more"


def plain_key(key: str) -> str:
    """`Max-Tokens` and `max_tokens` are the same key."""
    return key.strip().lower().replace("-", "_")


def bare_name(name: str) -> str:
    """`Meta Harness`, `meta-harness` and `metaharness` are the same name."""
    return re.sub(r"[\s_-]", "", name).lower()


def lowered(value: object) -> object:
    """For a validator, which may be given anything."""
    return value.strip().lower() if isinstance(value, str) else value


def as_typed(value: object) -> str:
    """A parameter's value as it is written after `--set name=`."""
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)
