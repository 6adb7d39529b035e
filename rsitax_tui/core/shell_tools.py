"""Finds the tool by which an agent runs a command, whatever that agent calls it."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from rsitax_tui.core.chat import Tool, ToolCall

_SHELL_TOOL = re.compile(r"bash|shell|(exec|execute|run|shell|run_shell)_command|terminal", re.IGNORECASE)
_COMMAND_ARGUMENTS = ("command", "cmd")


def shell_call(tools: Sequence[Tool], command: str) -> tuple[str, dict[str, Any]] | None:
    """The name and arguments of a call that runs `command`, if one of these tools can."""
    for function in (tool["function"] for tool in tools):
        schema = function.get("parameters") or {}
        properties = schema.get("properties") or {}
        name = next((name for name in _COMMAND_ARGUMENTS if name in properties), None)
        if name and _SHELL_TOOL.fullmatch(function["name"]):
            takes_words = isinstance(properties[name], dict) and properties[name].get("type") == "array"
            others = dict.fromkeys(schema.get("required") or (), "Runs a command")
            return function["name"], others | {name: ["bash", "-c", command] if takes_words else command}
    return None


def command_of(call: ToolCall) -> str | None:
    """None unless the call runs a command."""
    if not (call.arguments and _SHELL_TOOL.fullmatch(call.name)):
        return None
    command = next((call.arguments[name] for name in _COMMAND_ARGUMENTS if name in call.arguments), None)
    if isinstance(command, list):
        return shlex.join(map(str, command))
    return command if isinstance(command, str) else None


def action_of(call: ToolCall) -> str:
    """What a call does, as text: its command, or else the tool's name and arguments."""
    return command_of(call) or f"{call.name} {call.raw_arguments}"
