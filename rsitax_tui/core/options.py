"""Each option of a run, declared once for the command line, the sweep file and the launcher.

To add one, add a field to `RunOptions`, then follow "Add a run option" in docs/contributing/architecture.md.
This module does not import pydantic, so that `--help` is instant.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Final,
    Literal,
    NamedTuple,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
)
from urllib.parse import urlsplit

from rsitax_tui.core.text import lowered

if TYPE_CHECKING:
    from pydantic import BaseModel as _Fields
    from pydantic import GetCoreSchemaHandler
else:
    _Fields = object

SIMULATED = "simulated"
KIRA = "kira"
MAX_PARALLEL = 256
CAPS = ("max_tokens", "max_usd")
NO_CAP: Final = "none"
"""As the value of a cap, it lifts the default budget."""

Number = TypeVar("Number", int, float)

Group: TypeAlias = Literal["tasks", "models", "method", "rollouts", "limits", "run"]
SandboxChoice: TypeAlias = Literal["auto", "docker", "bubblewrap", "host"]
ToolProtocol: TypeAlias = Literal["auto", "native", "text", "compact"]
Role: TypeAlias = Literal["setting", "variant", "repeat", "operational"]
"""What a difference in an option means when runs are compared.

setting: a condition that compared runs must share.
variant: a part of the method, so each value is judged by itself.
repeat: other luck in the same experiment, so its values are pooled.
operational: only where or how far a run goes, so it is ignored.
"""


class Option(NamedTuple):
    group: Group
    """Its heading in `--help`."""
    role: Role
    metavar: str
    """What stands for its value in `--help`. Empty for a switch."""
    help: str
    unset: str = ""
    """What it means to leave it out, where the default value does not say."""

    # These follow from the field's type.
    choices: tuple[str, ...] = ()
    repeatable: bool = False


class Checked:
    """Reads a value as people type it, then applies pydantic's `Field` limits, such as `gt=0`."""

    def __init__(self, read: Callable[[Any], object] = lambda value: value, **limits: Any) -> None:
        self._read, self._limits = read, limits

    def __get_pydantic_core_schema__(self, kind: Any, handler: "GetCoreSchemaHandler") -> Any:
        from pydantic import BeforeValidator, Field

        return handler.generate_schema(Annotated[kind, Field(**self._limits), BeforeValidator(self._read)])


class Liftable:
    """Reads a cap of this kind, or the word that lifts it."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def __get_pydantic_core_schema__(self, kind: Any, handler: "GetCoreSchemaHandler") -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_wrap_validator_function(
            lambda value, read: NO_CAP if lowered(value) == NO_CAP else read(value),
            handler.generate_schema(self._kind),
            serialization=core_schema.plain_serializer_function_ser_schema(lambda value: value),
        )


def cap_of(given: Number | Literal["none"] | None) -> Number | None:
    """The limit that a value of `--max-tokens` or `--max-usd` sets, if it sets one."""
    return None if isinstance(given, str) else given


_COUNT = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?(?:e\d\d?)?)\s*([kmb]?)")
_SCALE = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


def _count(value: object) -> object:
    if not isinstance(value, str):
        return value
    if match := _COUNT.fullmatch(value.strip().lower().replace("_", "")):
        count = Decimal(match[1].replace(",", "")) * _SCALE[match[2]]
        # "5.000" may mean five or five thousand.
        if count == int(count) and (match[2] or "e" in match[1] or "." not in match[1]):
            return int(count)
    raise ValueError("write a whole number of tokens, such as 500000, 500k or 1.5M")


def _rate(value: object) -> object:
    text = str(value).strip()
    try:
        rate = float(text.removesuffix("%"))
    except ValueError:
        raise ValueError("write a rate such as 10% or 0.1") from None
    if text.endswith("%"):
        return rate / 100
    if isinstance(value, str | int) and rate >= 5:
        raise ValueError(f"{text} would mean {rate:.0%}; write {text}% or {rate:.0%} to say which you mean")
    return rate


def _dollars(value: object) -> object:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def _backbone(name: object) -> object:
    # A provider's model ids are case-sensitive.
    return SIMULATED if lowered(name) == SIMULATED else name


def _plain_url(url: object) -> object:
    parts = urlsplit(str(url))
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a URL such as http://localhost:8000/v1")
    if parts.password or parts.query:
        raise ValueError("the URL is stored in the run, so put keys in the provider's variable instead")
    return url


def _named_commands(given: object) -> object:
    names = []
    for text in given if isinstance(given, list | tuple) else ():
        name, _, command = str(text).partition("=")
        if not (re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name) and command.strip()):
            raise ValueError("write NAME=COMMAND, such as lint='ruff check .', with one word as the name")
        if name in names:
            raise ValueError(f"two checks are named {name}")
        names.append(name)
    return given


Positive: TypeAlias = Annotated[int, Checked(gt=0)]
Parallel: TypeAlias = Annotated[int, Checked(gt=0, le=MAX_PARALLEL)]
BackboneName: TypeAlias = Annotated[str, Checked(_backbone)]
Endpoint: TypeAlias = Annotated[str, Checked(_plain_url)]
TokenCount: TypeAlias = Annotated[int, Checked(_count, gt=0)]
Dollars: TypeAlias = Annotated[float, Checked(_dollars, gt=0, allow_inf_nan=False)]
TokenCap: TypeAlias = Annotated[int | Literal["none"], Liftable(TokenCount)]
DollarCap: TypeAlias = Annotated[float | Literal["none"], Liftable(Dollars)]
Rate: TypeAlias = Annotated[float, Checked(_rate, ge=0, allow_inf_nan=False)]


class RunOptions(_Fields):
    """In the order of the launcher. `max_turns` is `--max-turns`, and `parameters` is `--set`."""

    stream: Annotated[
        str, Option("tasks", "setting", "S", "A bundled name, a stream.toml, or Harbor tasks.")
    ] = "terminal-mini"
    backbone: Annotated[
        BackboneName, Option("models", "setting", "B", "A preset, or any litellm model id.")
    ] = SIMULATED
    method: Annotated[
        str,
        Option(
            "method",
            "variant",
            "M",
            "A built-in method or file.py:Class. Several, with commas, race under one budget.",
        ),
    ] = "srn"
    parameters: Annotated[
        dict[str, str], Option("method", "variant", "KEY=VALUE", "A method's parameter.", "none")
    ] = {}  # noqa: RUF012

    seed: Annotated[
        int,
        Option(
            "rollouts",
            "repeat",
            "N",
            "Methods with one seed meet the same luck. Several, as in 0,1,2, share a budget and a verdict.",
        ),
    ] = 0
    limit: Annotated[
        Positive | None, Option("tasks", "setting", "N", "Only the first so many tasks.", "all tasks")
    ] = None
    window: Annotated[Positive, Option("method", "variant", "N", "Tasks between two updates.")] = 4
    max_tokens: Annotated[
        TokenCap | None,
        Option(
            "limits",
            "operational",
            "N",
            "Work and tax together, such as 500k, or none. A race shares it. With no cap set, a paid model "
            "of unknown price gets 20M.",
            "not set",
        ),
    ] = None
    max_usd: Annotated[
        DollarCap | None,
        Option(
            "limits",
            "operational",
            "X",
            "In dollars, or none. A race shares it. With no cap set, a paid model of known price gets $10.",
            "not set",
        ),
    ] = None
    max_tax: Annotated[
        Rate | None,
        Option(
            "method",
            "variant",
            "RATE",
            "Skip updates that would take the tax past a rate such as 10%.",
            "no limit",
        ),
    ] = None
    agent: Annotated[
        str,
        Option(
            "rollouts", "setting", "A", "Who works on the tasks: a name such as claude-code, or a .toml file."
        ),
    ] = KIRA
    relief: Annotated[
        bool,
        Option("method", "variant", "", "Save what cannot change a method's decisions. Off is as published."),
    ] = False
    sandbox: Annotated[
        SandboxChoice,
        Checked(lowered),
        Option("rollouts", "setting", "KIND", "Where tasks run. 'host' isolates nothing."),
    ] = "auto"
    parallel: Annotated[Parallel, Option("limits", "operational", "N", "Rollouts at once.")] = 4
    max_turns: Annotated[Positive, Option("rollouts", "setting", "N", "Turns in one rollout.")] = 100
    chain: Annotated[
        str | None, Option("tasks", "setting", "NAME", "Only the chain of this name.", "all chains")
    ] = None
    shuffle: Annotated[
        int | None,
        Option("tasks", "repeat", "SEED", "A seed for another order of independent tasks.", "as listed"),
    ] = None
    skip_unsupported: Annotated[
        bool, Option("tasks", "setting", "", "Leave out tasks that cannot run here.")
    ] = False
    allow_env: Annotated[
        tuple[str, ...],
        Option("tasks", "setting", "NAME", "Environment variables that tasks may have.", "none"),
    ] = ()
    state: Annotated[
        str | None,
        Option(
            "method",
            "variant",
            "PATH",
            "An exported state to start from. For the method fixed: a file, skills or a repository.",
            "empty",
        ),
    ] = None
    without: Annotated[
        str | None,
        Option("method", "variant", "PART", "A skill or section that the method fixed leaves out.", "none"),
    ] = None
    freeze: Annotated[
        bool, Option("method", "variant", "", "Make no updates, to test a state on held-out tasks.")
    ] = False
    until_decided: Annotated[
        bool,
        Option(
            "tasks", "setting", "", "Race two fixed arms in a random order of tasks, and stop once one leads."
        ),
    ] = False
    update_backbone: Annotated[
        BackboneName | None,
        Option(
            "models", "variant", "B", "Another model for the roles that write and judge state.", "the same"
        ),
    ] = None
    embedding_model: Annotated[
        str | None,
        Option("models", "variant", "M", "For methods that retrieve by embedding.", "the provider's"),
    ] = None
    api_base: Annotated[
        Endpoint | None,
        Option(
            "models",
            "operational",
            "URL",
            "A local or proxied endpoint, such as http://localhost:8000/v1.",
            "the provider's",
        ),
    ] = None
    tool_protocol: Annotated[
        ToolProtocol,
        Checked(lowered),
        Option("models", "setting", "P", "Function calling, fenced commands, or compact for a small model."),
    ] = "auto"
    check: Annotated[
        tuple[str, ...],
        Checked(_named_commands),
        Option(
            "tasks",
            "operational",
            "NAME=COMMAND",
            "Also judge the agent's work by a command, such as lint='ruff check .'. It changes no grade.",
            "none",
        ),
    ] = ()
    ray_address: Annotated[
        str | None,
        Option("rollouts", "operational", "ADDRESS", "Place sandboxes on this Ray cluster.", "this machine"),
    ] = None
    name: Annotated[
        str | None,
        Option(
            "run",
            "operational",
            "TEXT",
            "A name for lists and reports, which works wherever a run's id does.",
            "none",
        ),
    ] = None


def _described(name: str, annotation: object) -> Option:
    kind, *_, option = get_args(annotation) if get_origin(annotation) is Annotated else (annotation, None)
    if not isinstance(option, Option) or option.role not in get_args(Role):
        raise TypeError(f"The option {name} needs an Option with one of the roles {get_args(Role)}.")
    default = getattr(RunOptions, name)
    if kind is bool:
        return option._replace(unset="yes" if default else "no", choices=("no", "yes"))
    return option._replace(
        unset=option.unset or str(default),
        choices=get_args(kind) if get_origin(kind) is Literal else (),
        repeatable=get_origin(kind) in (tuple, dict),
    )


OPTIONS = {name: _described(name, annotation) for name, annotation in RunOptions.__annotations__.items()}


def flag_of(name: str) -> str:
    return "--set" if name == "parameters" else f"--{name.replace('_', '-')}"
