"""Markdown files that open with YAML, as skills and memories do."""

import re
from collections.abc import Mapping

import yaml

_FRONT_MATTER = re.compile(r"\A\ufeff?\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?(?:\n|\Z)", re.DOTALL | re.MULTILINE)


def split(text: str) -> tuple[str, str]:
    """The header, which is empty if there is none, and the body."""
    match = _FRONT_MATTER.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)


def fields_of(header: str) -> dict[str, str]:
    """Its text fields. Empty if it is not YAML."""
    try:
        # This loader keeps every value as text, so a skill named `no` or `2024` keeps its name.
        loaded = yaml.load(header, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError):
        return {}
    pairs = loaded.items() if isinstance(loaded, dict) else ()
    return {key: value for key, value in pairs if isinstance(value, str)}


def joined(fields: Mapping[str, str], body: str) -> str:
    header = yaml.safe_dump(dict(fields), sort_keys=False, allow_unicode=True, width=float("inf"))
    return f"---\n{header}---\n{body}"
