"""The backbones to choose from, and the key that each needs. Light enough for the launcher's first frame."""

import os
from dataclasses import dataclass

from rsitax_tui.backbones import ollama
from rsitax_tui.core.chat import OffPeak, Price
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import settings_path
from rsitax_tui.core.secrets import pasted_keys
from rsitax_tui.core.settings import Preset, Settings
from rsitax_tui.core.spec import SIMULATED

PRESETS = {
    "deepseek-v4.1-flash": Preset(
        model="deepseek/deepseek-flash",
        description="DeepSeek V4.1 Flash, with the paper's settings",
        context_tokens=262_144,
        output_tokens=65_536,
        temperature=1.0,
        top_p=0.95,
        reasoning_effort="high",
        native_tools=True,
        price=Price(
            input=0.30,
            cached=0.006,
            output=1.20,
            off_peak=OffPeak(
                input=0.15,
                cached=0.003,
                output=0.60,
                hours=("00:00-01:00", "04:00-06:00", "10:00-24:00", "Sat-Sun"),
            ),
        ),
    ),
    "gpt-6-luna": Preset(
        model="openai/responses/gpt-6-luna",
        description="GPT-6 Luna, with the paper's settings",
        context_tokens=262_144,
        output_tokens=65_536,
        reasoning_effort="high",
        native_tools=True,
        price=Price(input=0.10, cached=0.01, cache_write=0.125, cache_write_long=0.25, output=0.50),
    ),
}

OLLAMA_PROVIDERS = ("ollama", "ollama_chat")

_KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "cerebras": ("CEREBRAS_API_KEY",),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "groq": ("GROQ_API_KEY",),
    "mistral": ("MISTRAL_API_KEY",),
    "moonshot": ("MOONSHOT_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "xai": ("XAI_API_KEY",),
}
NO_KEY = "none"


@dataclass(frozen=True)
class BackboneSummary:
    name: str
    """What `--backbone` takes."""
    description: str
    needs: str = ""
    """What is missing, such as `set OPENAI_API_KEY`."""
    simulated: bool = False
    paid: bool = False
    price: Price | None = None

    @property
    def ready(self) -> bool:
        return not self.needs


def list_backbones(settings: Settings) -> list[BackboneSummary]:
    """The simulated backbone, then the presets. Contacts nothing."""
    return [describe_backbone(name, settings) for name in (SIMULATED, *presets(settings))]


def local_models() -> list[BackboneSummary]:
    """The chat models of the user's Ollama. Blocks for up to a second, and never raises."""
    names = (f"ollama_chat/{name}" for name in ollama.model_names() if "embed" not in name)
    return [BackboneSummary(name, "In your Ollama", paid=not _runs_locally(name)) for name in names]


def describe_backbone(name: str, settings: Settings, api_base: str | None = None) -> BackboneSummary:
    """Takes any name, and contacts nothing. Only opening a backbone shows whether its model exists."""
    if name.strip().lower() == SIMULATED:
        return BackboneSummary(SIMULATED, "Scripted and free; no evidence about any method", simulated=True)
    name, preset = find_preset(name, settings)
    variable = missing_key(preset.model, api_base or preset.api_base)
    price = price_set_for(settings, name, preset.model) or preset.price or _listed_price(preset.model)
    return BackboneSummary(
        name,
        preset.description or preset.model,
        needs=f"set {variable}" if variable else "",
        paid=not is_free(preset.model, price),
        price=price,
    )


def _listed_price(model: str) -> Price | None:
    # Imported here, since the first frame does not need it for the built-in presets.
    from rsitax_tui.backbones.endpoints import listed_price, table_entry

    return listed_price(table_entry(model))


def presets(settings: Settings) -> dict[str, Preset]:
    """A preset of the user's replaces a built-in one of the same name."""
    taken = {name.lower() for name in settings.backbones}
    built_in = {name: preset for name, preset in PRESETS.items() if name not in taken}
    return built_in | {
        name: preset for name, preset in settings.backbones.items() if name.lower() != SIMULATED
    }


def find_preset(name: str, settings: Settings) -> tuple[str, Preset]:
    """A preset under its own spelling. Any other name is taken as a model id."""
    name = name.strip()
    matches = (
        (known, preset) for known, preset in presets(settings).items() if known.lower() == name.lower()
    )
    return next(matches, (name, Preset(model=name)))


def price_set_for(settings: Settings, *names: str) -> Price | None:
    prices = {name.strip().lower(): price for name, price in settings.prices.items()}
    return next((prices[name.lower()] for name in names if name.lower() in prices), None)


def how_to_price(name: str) -> str:
    """The sentence that tells a user the one setting that gives a model its price."""
    return (
        f'To price it, add [prices."{name}"] to {settings_path()}, with input, output, cached and '
        "cache_write in dollars per million tokens."
    )


def is_free(model: str, price: Price | None) -> bool:
    """Whether a real model is known to cost nothing."""
    return not (price.input or price.output) if price else _runs_locally(model)


def _runs_locally(model: str) -> bool:
    return provider_of(model) in OLLAMA_PROVIDERS and not model.endswith("cloud")


def provider_of(model: str) -> str:
    return model.partition("/")[0].lower() if "/" in model else ""


def key_variable(model: str) -> str | None:
    return _KEY_VARIABLES.get(provider_of(model), (None,))[0]


def missing_key(model: str, api_base: str | None) -> str | None:
    """The variable that has to be set first. An endpoint of the user's own may need no key."""
    return None if api_base or has_key(model, api_base) else key_variable(model)


def key_recipient(model: str, api_base: str | None) -> str:
    """Whom a pasted key is for. It goes to nobody else, though another server may speak the same API."""
    return api_base.rstrip("/") if api_base else provider_of(model) or model


def has_key(model: str, api_base: str | None) -> bool:
    return bool(pasted_keys().get(key_recipient(model, api_base))) or _has_variable(model)


def key_to_send(model: str, api_base: str | None) -> str | None:
    """None leaves it to litellm to find one."""
    if pasted := pasted_keys().get(key_recipient(model, api_base)):
        return pasted
    if variable := missing_key(model, api_base):
        raise InputError(f"{model} needs a key, and {variable} is not set. Run: export {variable}=...")
    if not (variable := key_variable(model)):
        return None
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Copy the key again.")
    # Clients refuse to send a request with no key at all.
    return key or (None if _has_variable(model) else NO_KEY)


def foreign_key(model: str) -> str | None:
    """The user's OpenAI key, if it is not this model's. litellm sends it to others that lack their own."""
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not key or "openai" in provider_of(model):
        return None
    # A proxy's one key may stand in several variables.
    return key if sum(value.strip() == key for value in os.environ.values()) == 1 else None


def _has_variable(model: str) -> bool:
    return any(os.environ.get(name, "").strip() for name in _KEY_VARIABLES.get(provider_of(model), ()))
