"""The keys of an agent's description, and how its placeholders are filled in."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from rsitax_tui.agent.outside.names import description_path
from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.chat import ApiName
from rsitax_tui.core.errors import suggestion
from rsitax_tui.core.options import KIRA
from rsitax_tui.core.userfiles import read_toml, validated

PLACEHOLDERS = ("task", "url", "token", "model", "home", "here", "context_tokens", "output_tokens")
HOME = "{home}"

# `${name}` is left for a shell, and `{"a": 1}` or `{}` for a JSON reader.
_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_]+)\}")


def fill(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that braces in a task stay as they are."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1].lower(), found[0]), text)


def _lowered(value: object) -> object:
    return unicodedata.normalize("NFC", value).strip().lower() if isinstance(value, str) else value


def _as_text(value: object) -> object:
    """People write `DEBUG = 1` and `OFFLINE = true` without quotes."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _listed(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('write a list, with one item for each part, such as ["a", "b"]')
    return value


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character")
    return text


def _in_sandbox(typed: str) -> str:
    path = posixpath.normpath(re.sub(r"^(~|\{home\})(?=/|$)", HOME, typed.strip(), flags=re.IGNORECASE))
    if path in (".", HOME) or path.startswith("/") or ".." in typed.split("/"):
        raise ValueError("write a path below the working directory, or one that starts with {home}/")
    return path


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,39}", name):
        raise ValueError("write up to 40 letters, digits and hyphens")
    return name


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("a variable's name has only letters, digits and '_'")
    return name


Text: TypeAlias = Annotated[str, BeforeValidator(_as_text), AfterValidator(_no_nul)]
SandboxPath: TypeAlias = Annotated[Text, AfterValidator(_in_sandbox)]
"""From the working directory, or from `{home}`."""


class Description(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: Annotated[str, BeforeValidator(_lowered), AfterValidator(_plain_name)]
    protocol: Annotated[ApiName, BeforeValidator(_lowered)]
    command: Annotated[tuple[Text, ...], BeforeValidator(_listed), Field(min_length=1)]
    """Without `{task}` in it, the task is the command's standard input."""
    offline: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()
    """Arguments that follow the command in a task without a network."""
    mount: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()
    """Seen read-only in the sandbox, at the same path. Without any, the program's own files are found."""
    needs: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()
    """Programs of this machine that it calls. They go at the end of its PATH."""
    beside: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()
    """Files that it runs from its own folder, when it is installed as an executable."""
    install: str = ""
    """The command that installs it, for the message that says it is missing."""
    instructions: SandboxPath | None = None
    """The file in which it looks for instructions."""
    skills: SandboxPath | None = None
    """The folder in which it looks for skills."""
    memory: SandboxPath | None = None
    """The folder in which it keeps its own memory."""
    env: dict[Annotated[str, AfterValidator(_variable)], Text] = {}
    files: dict[SandboxPath, Text] = {}
    """Written before it starts, such as its settings."""

    @model_validator(mode="before")
    @classmethod
    def _keys_above_the_tables(cls, data: object) -> object:
        for table in ("env", "files") if isinstance(data, dict) else ():
            entries = data.get(table)  # type: ignore[attr-defined]
            for key in entries if isinstance(entries, dict) else ():
                if key in cls.model_fields:
                    raise ValueError(f"'{key}' belongs above [{table}]")
        return data

    @model_validator(mode="after")
    def _can_be_run(self) -> "Description":
        if self.name == KIRA:
            raise ValueError(f"'{KIRA}' is the name of the built-in agent")
        if not self.command[0].strip():
            raise ValueError("'command' must start with a program")
        used = set(_placeholders([*self.command, *self.env.values(), *self.files.values()]))
        for needed, why in (("url", "where its model is"), ("token", "what to send as its API key")):
            if needed not in used:
                slips = [name for name in used if name not in PLACEHOLDERS]
                hint = f" '{{{slips[0]}}}' is unknown. {suggestion(slips[0], PLACEHOLDERS)}" if slips else ""
                raise ValueError(f"nothing tells the agent {why}. Put {{{needed}}} in [env].{hint}")
        for name in _placeholders([*self.command, *self.env.values()]):
            if name not in PLACEHOLDERS:
                raise ValueError(f"'{{{name}}}' is unknown. {suggestion(name, PLACEHOLDERS)}")
        return self

    @property
    def places(self) -> AgentPlaces:
        return AgentPlaces(self.instructions, self.skills, self.memory)

    @property
    def takes_task_as_argument(self) -> bool:
        return "task" in _placeholders(self.command)


def read_description(source: str) -> Description:
    """`source` comes from `source_of`. Raises InputError."""
    path = description_path(source)
    return validated(Description, read_toml(path), path)


def _placeholders(texts: Iterable[str]) -> Iterator[str]:
    return (name.lower() for text in texts for name in _PLACEHOLDER.findall(text))
