"""The keys of a `task.toml`, in their present and older spellings, and the variables that it asks for."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    field_validator,
    model_validator,
)

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.text import lowered
from rsitax_tui.core.userfiles import read_toml, validated

_SIZE = re.compile(r"(\d{1,12}(?:\.\d*)?)\s*([gmk])")
_MEGABYTES = {"g": 1024, "m": 1, "k": 1 / 1024}
_TASK_NAME = re.compile(r"[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*", re.ASCII)

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}", re.DOTALL)


def _no_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number of seconds")
    return value


def _artifact(value: object) -> object:
    return {"source": value} if isinstance(value, str) else value


NetworkMode: TypeAlias = Annotated[Literal["public", "no-network", "allowlist"], BeforeValidator(lowered)]
Seconds: TypeAlias = Annotated[float, Field(gt=0, le=1e8), BeforeValidator(_no_switch)]
Pause: TypeAlias = Annotated[float, Field(ge=0, le=1e8)]
Variables: TypeAlias = dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str]


class TaskTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)


class Package(TaskTable):
    name: str
    version: str | None = None
    description: str = ""
    keywords: list[str] = []
    authors: list[Any] = []

    @field_validator("name")
    @classmethod
    def _has_an_organisation(cls, name: str) -> str:
        if not _TASK_NAME.fullmatch(name):
            raise ValueError(f"write it as 'org/name', in ASCII letters, digits and '._-'; found '{name}'")
        return name


class Healthcheck(TaskTable):
    command: str
    interval_sec: Pause = 5
    timeout_sec: Seconds = 30
    start_period_sec: Pause = 0
    start_interval_sec: Pause = 5
    retries: int = 3


class Environment(TaskTable):
    docker_image: str | None = None
    build_timeout_sec: Seconds = 600
    os: Annotated[Literal["linux", "windows"], BeforeValidator(lowered)] = "linux"
    cpus: float | None = Field(default=None, gt=0)
    memory_mb: int | None = Field(default=None, gt=0)
    storage_mb: int | None = Field(default=None, ge=0)
    gpus: int | None = Field(default=None, ge=0)
    gpu_types: list[str] | None = None
    tpu: dict[str, Any] | None = None
    workdir: str | None = None
    skills_dir: str | None = None
    network_mode: NetworkMode = "public"
    allowed_hosts: list[str] | None = None
    env: Variables = {}
    healthcheck: Healthcheck | None = None
    mcp_servers: list[dict[str, Any]] = []
    allow_internet: bool | None = None
    memory: Any = None
    storage: Any = None

    @model_validator(mode="before")
    @classmethod
    def _older_spellings(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        table = dict(given)
        for key in ("memory", "storage"):
            # Harbor drops a bare number, whose unit is anyone's guess.
            if isinstance(table.get(key), str):
                megabytes = _megabytes(key, table.pop(key))
                if table.setdefault(f"{key}_mb", megabytes) != megabytes:
                    raise ValueError(f"'{key}' and '{key}_mb' disagree; keep one")
        return table

    @property
    def network(self) -> NetworkMode:
        explicit = "network_mode" in self.model_fields_set
        return "no-network" if self.allow_internet is False and not explicit else self.network_mode


def _megabytes(key: str, size: str) -> int:
    if not (match := _SIZE.fullmatch(size.strip().lower())):
        raise ValueError(f"write '{key}' with the unit G, M or K, such as \"2G\"; found '{size}'")
    return int(float(match[1]) * _MEGABYTES[match[2]])


class Agent(TaskTable):
    timeout_sec: Seconds | None = None
    user: str | None = None
    network_mode: NetworkMode | None = None
    allowed_hosts: list[str] | None = None


class Collect(TaskTable):
    command: str
    service: str = "main"
    timeout_sec: Seconds = 60
    user: str | None = None


class Verifier(TaskTable):
    timeout_sec: Seconds = 600
    user: str | None = None
    network_mode: NetworkMode | None = None
    allowed_hosts: list[str] | None = None
    env: Variables = {}
    environment_mode: Annotated[Literal["shared", "separate"], BeforeValidator(lowered)] | None = None
    environment: Environment | None = None
    collect: list[Collect] = []

    @model_validator(mode="after")
    def _one_mode(self) -> "Verifier":
        if self.environment and self.environment_mode == "shared":
            raise ValueError("a shared verifier has no [verifier.environment]; remove one of the two")
        return self

    @property
    def separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class Solution(TaskTable):
    env: Variables = {}


class ArtifactTable(TaskTable):
    source: str
    destination: str | None = None
    exclude: list[str] = []
    service: str | None = None


class Metadata(TaskTable):
    portable: StrictBool = False


class TaskConfig(TaskTable):
    schema_version: str | None = None
    version: str | None = None
    source: str | None = None
    task: Package | None = None
    metadata: Metadata = Metadata()
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    environment: Environment = Environment()
    solution: Solution = Solution()
    artifacts: list[Annotated[ArtifactTable, BeforeValidator(_artifact)]] = []
    steps: list[dict[str, Any]] = []
    multi_step_reward_strategy: str | None = None

    @property
    def verifier_environment(self) -> Environment:
        return self.verifier.environment or self.environment

    @property
    def agent_network(self) -> NetworkMode:
        return self.agent.network_mode or self.environment.network

    @property
    def verifier_network(self) -> NetworkMode:
        return self.verifier.network_mode or self.verifier_environment.network


def read_config(file: Path, *, pinned: bool = False) -> TaskConfig:
    """Harbor ignores unknown keys. Here a near miss is an error, unless the file is `pinned`."""
    config = validated(TaskConfig, read_toml(file), file)
    for prefix, table in [] if pinned else _tables(config):
        for key in table.model_extra or {}:
            if key == "portable":
                raise InputError(f"{file}: '{prefix}{key}' belongs under [metadata].")
            if meant := _key_meant(key.lower(), table):
                raise InputError(f"{file}: unknown key '{prefix}{key}'. Did you mean '{meant}'?")
    return config


def _key_meant(typed: str, table: TaskTable) -> str | None:
    known = type(table).model_fields
    # Metadata is free, and may hold a word such as 'notable'.
    close = get_close_matches(typed, known, n=1, cutoff=0.85 if isinstance(table, Metadata) else 0.8)
    return next(iter(close or [key for key in known if key.startswith(f"{typed}_")]), None)


def ignored_keys(config: TaskConfig) -> list[str]:
    keys = []
    for prefix, table in _tables(config):
        if isinstance(table, Environment):
            keys += [prefix + key for key in ("memory", "storage") if getattr(table, key) is not None]
        if not isinstance(table, Metadata):
            keys += [prefix + key for key in table.model_extra or {}]
    return keys


def _tables(table: TaskTable, prefix: str = "") -> Iterator[tuple[str, TaskTable]]:
    yield prefix, table
    for name, value in table:
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, TaskTable):
                yield from _tables(inner, f"{prefix}{name}.")


def lacking_variables(table: Mapping[str, str], allowed: Collection[str]) -> Iterator[str]:
    for value in table.values():
        if (match := _TEMPLATE.fullmatch(value)) and match[2] is None:
            if match[1] not in allowed:
                yield f"your variable {match[1]} (allow it with --allow-env {match[1]})"
            elif match[1] not in os.environ:
                yield f"the variable {match[1]}, which is allowed but not set"


def filled(table: Mapping[str, str], allowed: Collection[str]) -> dict[str, str]:
    """A variable of this machine goes in only if the user allowed it by name."""

    def fill(value: str) -> str:
        if not (match := _TEMPLATE.fullmatch(value)):
            return value
        default = match[2] or ""
        return os.environ.get(match[1], default) if match[1] in allowed else default

    return {name: fill(value) for name, value in table.items()}
