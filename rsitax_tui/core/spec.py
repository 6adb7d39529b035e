"""Everything that a user chooses about a run."""

import re
from decimal import Decimal
from typing import Annotated, Literal, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

SIMULATED = "simulated"
MAX_PARALLEL = 256

SandboxChoice: TypeAlias = Literal["auto", "docker", "bubblewrap", "host"]
ToolProtocol: TypeAlias = Literal["auto", "native", "text", "compact"]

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


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


# A provider's model ids are case-sensitive.
BackboneName = Annotated[str, AfterValidator(lambda name: SIMULATED if _lower(name) == SIMULATED else name)]


def _plain_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a URL such as http://localhost:8000/v1")
    if parts.password or parts.query:
        raise ValueError("the URL is stored in the run, so put keys in the provider's variable instead")
    return url


Endpoint: TypeAlias = Annotated[str, AfterValidator(_plain_url)]
TokenCount: TypeAlias = Annotated[int, Field(gt=0), BeforeValidator(_count)]
Dollars: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_dollars)]
Rate: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_rate)]


class RunSpec(BaseModel):
    """Each field is the option of `run` with the same name; `parameters` is `--set`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    stream: str = "terminal-mini"
    chain: str | None = None
    shuffle: int | None = None
    limit: int | None = Field(default=None, gt=0)
    skip_unsupported: bool = False
    allow_env: tuple[str, ...] = ()

    backbone: BackboneName = SIMULATED
    update_backbone: BackboneName | None = None
    embedding_model: str | None = None
    api_base: Endpoint | None = None
    tool_protocol: Annotated[ToolProtocol, BeforeValidator(_lower)] = "auto"

    method: str = "srn"
    parameters: dict[str, str] = {}
    state: str | None = None
    freeze: bool = False
    relief: bool = False
    max_tax: Rate | None = None

    sandbox: Annotated[SandboxChoice, BeforeValidator(_lower)] = "auto"
    ray_address: str | None = None
    window: int = Field(default=4, gt=0)
    max_turns: int = Field(default=100, gt=0)
    parallel: int = Field(default=4, gt=0, le=MAX_PARALLEL)
    seed: int = 0

    max_tokens: TokenCount | None = None
    max_usd: Dollars | None = None
