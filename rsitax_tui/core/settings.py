"""The user's settings file."""

from pydantic import BaseModel, ConfigDict, Field

from rsitax_tui.core.chat import Price
from rsitax_tui.core.folders import settings_path
from rsitax_tui.core.options import DollarCap, TokenCap
from rsitax_tui.core.userfiles import read_toml, validated


class Preset(BaseModel):
    """A named backbone. Unset sampling fields are not sent."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str
    description: str = ""
    api_base: str | None = None
    context_tokens: int | None = Field(default=None, gt=0)
    output_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    reasoning_effort: str | None = None
    native_tools: bool | None = None
    compact: bool | None = None
    stream: bool = True
    price: Price | None = None


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    theme: str | None = None
    ascii: bool = False
    keys: dict[str, str] = {}
    embedding_model: str | None = None
    allow_env: tuple[str, ...] = ()
    default_max_usd: DollarCap = 10
    default_max_tokens: TokenCap = 20_000_000
    retry_attempts: int = Field(default=10, ge=1, le=1000)
    reply_timeout_s: float = Field(default=1800, gt=0, allow_inf_nan=False)
    backbones: dict[str, Preset] = {}
    prices: dict[str, Price] = {}


def load_settings() -> Settings:
    path = settings_path()
    return validated(Settings, read_toml(path), path) if path.exists() else Settings()
