"""A tool that a role can call."""

import copy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from rsitax_tui.core.chat import Tool
from rsitax_tui.methods.toolkit.forms import Form, schema_of


@dataclass(frozen=True)
class RoleTool:
    name: str
    form: type[Form]
    use: Callable[[Any], Awaitable[str]]
    """Takes the filled form. Raises Refused."""

    def declaration(self) -> Tool:
        parameters = copy.deepcopy(dict(schema_of(self.form)))
        function = {"name": self.name, "description": parameters.pop("description"), "parameters": parameters}
        return {"type": "function", "function": function}
