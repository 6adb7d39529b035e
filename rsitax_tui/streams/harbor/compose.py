"""A task's `docker-compose.yaml`, where it describes one container: the service `main`.

Harbor lays this file over its own definition of `main`. What could reach outside the container, such as
a mount, a port or a privilege, is refused by name.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.userfiles import read_text, validated
from rsitax_tui.sandboxes.protocol import SandboxSpec
from rsitax_tui.streams.harbor.config import Environment, filled

COMPOSE_FILE = "docker-compose.yaml"

_WITHOUT_EFFECT = {
    *("container_name", "expose", "hostname", "init", "labels", "logging", "pull_policy"),
    *("restart", "stdin_open", "stop_grace_period", "stop_signal", "tty", "version", "name"),
}
_VARIABLE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)(?:(:?[-?])([^{}]*))?\})", re.ASCII)
# Older tasks mount the log folders themselves; here these are always present.
_LOG_MOUNT = re.compile(r"\$\{?HOST_(VERIFIER_LOGS|AGENT_LOGS|ARTIFACTS)_PATH\b")
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?([kmg]?)i?b?")
_MEGABYTES = {"": 2**-20, "k": 2**-10, "m": 1, "g": 1024}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?)(us|ms|s|m|h)")
_NANOSECONDS = {"us": 1e3, "ms": 1e6, "s": 1e9, "m": 60e9, "h": 3600e9}


def _as_mapping(given: object) -> object:
    """Variables are a mapping, or a list of `NAME=value`. A bare name asks for this machine's value."""
    if not (isinstance(given, list) and all(isinstance(item, str) for item in given)):
        return given or {}
    parts = (item.partition("=") for item in given)
    return {name: value if equals else f"${{{name}}}" for name, equals, value in parts}


_Variables = Annotated[dict[str, str], BeforeValidator(_as_mapping)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class _Build(_Section):
    context: str = "."
    dockerfile: str = "Dockerfile"
    target: str = ""
    args: _Variables = {}


class _Health(_Section):
    test: str | list[str] = []
    interval: str = ""
    timeout: str = ""
    start_period: str = ""
    start_interval: str = ""
    retries: int = 0
    disable: bool = False


class _Limits(_Section):
    cpus: str = ""
    memory: str = ""


class _Resources(_Section):
    limits: _Limits | None = None
    reservations: _Limits | None = None


class _Deploy(_Section):
    resources: _Resources | None = None


def _as_build(given: object) -> object:
    return {"context": given} if isinstance(given, str) else given


class _Service(_Section):
    image: str = ""
    build: Annotated[_Build | None, BeforeValidator(_as_build)] = None
    working_dir: str = ""
    user: str = ""
    environment: _Variables = {}
    entrypoint: str | list[str] | None = None
    command: str | list[str] | None = None
    healthcheck: _Health | None = None
    network_mode: str = ""
    cpus: str = ""
    mem_limit: str = ""
    shm_size: str = ""
    deploy: _Deploy | None = None
    volumes: list[Any] = []


class _Document(_Section):
    services: dict[str, Annotated[_Service, BeforeValidator(lambda given: given or {})]] = {}


class ComposeFile:
    def __init__(self, folder: Path, environment: Environment, allowed: Collection[str]) -> None:
        """Raises InputError for a broken file. `unsupported` lists what a sound one needs and we lack."""
        self._folder, self._file = folder, folder / COMPOSE_FILE
        self._environment, self._allowed = environment, allowed
        self._known = {
            **filled(environment.env, allowed),
            "CONTEXT_DIR": ".",
            "MAIN_IMAGE_NAME": "",
            "PREBUILT_IMAGE_NAME": environment.docker_image or "",
            "CPUS": str(environment.cpus or ""),
            "MEMORY": f"{environment.memory_mb}M" if environment.memory_mb else "",
        }
        document = validated(_Document, _read_yaml(self._file), self._file)
        self._main = document.services.get("main") or _Service()
        self.unsupported: list[str] = []
        for part in self._unsupported_parts(document):
            self.unsupported.append(part)
        # Done once now, so that a wrong value or a withheld variable is named before the run starts.
        trial = self.applied_to(SandboxSpec())
        self.names_an_image = bool(trial.image or trial.build_context)

    def applied_to(self, spec: SandboxSpec) -> SandboxSpec:
        """As in Harbor, task.toml's `workdir` and `env` win over the file's, and the file's limits win."""
        main = self._main
        limits = (main.deploy and main.deploy.resources and main.deploy.resources.limits) or _Limits()
        try:
            return replace(
                self._with_image(spec),
                workdir=self._environment.workdir or self._fill(main.working_dir) or spec.workdir,
                env={**{name: self._fill(value) for name, value in main.environment.items()}, **spec.env},
                user=self._fill(main.user) or None,
                entrypoint=self._words(main.entrypoint),
                command=self._words(main.command),
                healthcheck=self._healthcheck(),
                network=spec.network and self._fill(main.network_mode) != "none",
                cpus=_cpus(self._fill(main.cpus or limits.cpus)) or spec.cpus,
                memory_mb=_megabytes(self._fill(main.mem_limit or limits.memory)) or spec.memory_mb,
                shared_memory_mb=_megabytes(self._fill(main.shm_size)),
            )
        except ValueError as error:
            raise InputError(f"{self._file}: {error}.") from None

    def _unsupported_parts(self, document: _Document) -> Iterator[str]:
        main = self._main
        if others := sorted(set(document.services) - {"main"}):
            yield f"Docker Compose services besides 'main' ({', '.join(others)})"
            return
        keys = [key for key in _extra_keys(document) if key not in _WITHOUT_EFFECT and key[:2] != "x-"]
        if not all(isinstance(volume, str) and _LOG_MOUNT.match(volume) for volume in main.volumes):
            keys.append("volumes")
        if self._fill(main.network_mode) not in ("", "none", "bridge", "default"):
            keys.append(f"network_mode: {main.network_mode}")
        if main.build and os.path.normpath(self._fill(main.build.context)) != ".":
            keys.append(f"context: {main.build.context}")
        if keys:
            yield f"Docker Compose's {', '.join(map(repr, keys))}"
        if (self._folder / ".env").exists() and "$" in read_text(self._file):
            yield "Docker Compose's .env file"

    def _with_image(self, spec: SandboxSpec) -> SandboxSpec:
        build = self._main.build or _Build()
        dockerfile = os.path.normpath(self._fill(build.dockerfile))
        buildable = (self._folder / dockerfile).is_file() and not dockerfile.startswith(("/", ".."))
        if self._environment.docker_image or not (buildable or self._main.build):
            image = self._fill(self._main.image)
            return replace(spec, image=image, build_context=None) if image else spec
        if not (buildable or self.unsupported):
            raise ValueError(f"there is no '{dockerfile}' in {self._folder}")
        options = [] if dockerfile == "Dockerfile" else ["--file", f"./{dockerfile}"]
        options += [f"--target={self._fill(build.target)}"] if build.target else []
        options += [f"--build-arg={name}={self._fill(value)}" for name, value in build.args.items()]
        return replace(spec, image=None, build_context=self._folder, build_options=tuple(options))

    def _healthcheck(self) -> dict[str, object] | None:
        if not (check := self._main.healthcheck):
            return None
        test = ["CMD-SHELL", check.test] if isinstance(check.test, str) else check.test
        return {
            "Test": ["NONE"] if check.disable else [self._fill(word) for word in test],
            "Interval": _nanoseconds(self._fill(check.interval)),
            "Timeout": _nanoseconds(self._fill(check.timeout)),
            "StartPeriod": _nanoseconds(self._fill(check.start_period)),
            "Retries": check.retries,
        }

    def _words(self, given: str | list[str] | None) -> tuple[str, ...] | None:
        if given is None or given in ("null", "~"):
            return None
        return tuple(shlex.split(self._fill(given)) if isinstance(given, str) else map(self._fill, given))

    def _fill(self, text: str) -> str:
        """Compose's `${NAME}` and `${NAME:-default}`. A variable of this machine must be allowed by name."""

        def value_of(match: re.Match[str]) -> str:
            dollar, name, operator, rest = match[1], match[2] or match[3], match[4] or "", match[5]
            if dollar:
                return "$"
            value = self._known.get(name, os.environ.get(name) if name in self._allowed else None)
            if value or (value is not None and not operator.startswith(":")):
                return value
            if operator.endswith("-"):
                return rest
            if name not in self._allowed and (operator or name in os.environ):
                self.unsupported.append(f"your variable {name} (allow it with --allow-env {name})")
            elif operator:
                self.unsupported.append(f"the variable {name}, which is allowed but not set")
            return ""

        return _VARIABLE.sub(value_of, text)


def _read_yaml(file: Path) -> object:
    import yaml

    try:
        # Every value stays text, so that `1.10` and `no` reach the container as they were typed.
        return yaml.load(read_text(file), yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not valid YAML: {' '.join(str(error).split())[:300]}") from None


def _extra_keys(section: _Section) -> Iterator[str]:
    yield from section.model_extra or {}
    for name in type(section).model_fields:
        value = getattr(section, name)
        for inner in value.values() if isinstance(value, dict) else [value]:
            if isinstance(inner, _Section):
                yield from _extra_keys(inner)


def _cpus(text: str) -> float:
    if text and not re.fullmatch(r"\d{0,6}\.?\d+", text):
        raise ValueError(f"write 'cpus' as a number such as 1.5; found '{text}'")
    return float(text or 0)


def _megabytes(size: str) -> int | None:
    if not size:
        return None
    if not (match := _SIZE.fullmatch(size.lower())):
        raise ValueError(f"write a size such as 512m or 2g; found '{size}'")
    return int(float(match[1]) * _MEGABYTES[match[2]])


def _nanoseconds(duration: str) -> int:
    if _DURATION.sub("", duration):
        raise ValueError(f"write a duration such as 30s or 1m30s; found '{duration}'")
    return round(sum(float(number) * _NANOSECONDS[unit] for number, unit in _DURATION.findall(duration)))
