"""The backbones to choose from, and whether each is ready. Light enough for the launcher's first frame."""

from dataclasses import dataclass

from rsitax_tui.backbones import ollama
from rsitax_tui.backbones.providers import OLLAMA_PROVIDERS, missing_key, provider_of
from rsitax_tui.core.chat import Price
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
        price=Price(input=0.30, cached=0.006, output=1.20),
    ),
    "gpt-6-luna": Preset(
        model="openai/responses/gpt-6-luna",
        description="GPT-6 Luna, with the paper's settings",
        context_tokens=262_144,
        output_tokens=65_536,
        reasoning_effort="high",
        native_tools=True,
        price=Price(input=0.10, cached=0.01, cache_write=0.125, output=0.50),
    ),
}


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
    price = price_set_for(settings, name, preset.model) or preset.price
    return BackboneSummary(
        name,
        preset.description or preset.model,
        needs=f"set {variable}" if variable else "",
        paid=bool(price.input or price.output) if price else not _runs_locally(preset.model),
        price=price,
    )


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


def _runs_locally(model: str) -> bool:
    return provider_of(model) in OLLAMA_PROVIDERS and not model.endswith("cloud")
