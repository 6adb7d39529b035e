"""Fills a task's `env` tables. A variable of this machine goes in only if the user allowed it by name."""

import os
import re
from collections.abc import Collection, Iterator, Mapping

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}", re.DOTALL)


def lacking_variables(table: Mapping[str, str], allowed: Collection[str]) -> Iterator[str]:
    for value in table.values():
        if (match := _TEMPLATE.fullmatch(value)) and match[2] is None:
            if match[1] not in allowed:
                yield f"your variable {match[1]} (allow it with --allow-env {match[1]})"
            elif match[1] not in os.environ:
                yield f"the variable {match[1]}, which is allowed but not set"


def filled(table: Mapping[str, str], allowed: Collection[str]) -> dict[str, str]:
    def fill(value: str) -> str:
        if not (match := _TEMPLATE.fullmatch(value)):
            return value
        default = match[2] or ""
        return os.environ.get(match[1], default) if match[1] in allowed else default

    return {name: fill(value) for name, value in table.items()}
