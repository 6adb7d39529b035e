"""Skill files: reading them, and repairing their front matter."""

import re
from collections.abc import Mapping
from functools import lru_cache

from rsitax_tui.core.text import one_line
from rsitax_tui.methods.toolkit import front_matter

SKILL_FILE = "SKILL.md"

_LONGEST_DESCRIPTION = 1_024


def path_of(name: str) -> str:
    return f"{name}/{SKILL_FILE}"


def descriptions_in(program: Mapping[str, str]) -> dict[str, str]:
    """By skill name."""
    end = f"/{SKILL_FILE}"
    return {
        path.removesuffix(end): description_of(text) for path, text in program.items() if path.endswith(end)
    }


def description_of(text: str) -> str:
    """A file that a person wrote without a description is described by its first line."""
    header, body = front_matter.split(text)
    return _short(_description(header) or body.strip().partition("\n")[0].lstrip("# "))


def repaired(name: str, text: str, fallback_description: str) -> str | None:
    """`text` with sound front matter and the same body. None if it has no body."""
    header, body = front_matter.split(text)
    if not body.strip():
        return None
    fields = front_matter.fields_of(header)
    if text.startswith("---") and fields.get("name") == name and fields.get("description", "").strip():
        return text
    description = _short(_description(header) or fallback_description)
    return front_matter.joined({**fields, "name": name, "description": description}, body)


@lru_cache(maxsize=256)
def _description(header: str) -> str:
    if fields := front_matter.fields_of(header):
        return fields.get("description", "").strip()
    # An unquoted colon in the description is the usual reason why a header is not YAML.
    line = re.search(r"^description:(.*)", header, re.MULTILINE | re.IGNORECASE)
    return line[1].strip(" \t\r\"'") if line else ""


def _short(description: str) -> str:
    return one_line(description)[:_LONGEST_DESCRIPTION]
