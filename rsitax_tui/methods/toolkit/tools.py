"""A tool that a role can call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from rsitax_tui.core.chat import Tool
from rsitax_tui.methods.toolkit.forms import Form


@dataclass(frozen=True)
class RoleTool:
    name: str
    form: type[Form]
    use: Callable[[Any], Awaitable[str]]
    """Takes the filled form. Raises Refused."""

    def declaration(self) -> Tool:
        parameters = self.form.plain_schema()
        function = {"name": self.name, "description": parameters.pop("description"), "parameters": parameters}
        return {"type": "function", "function": function}
