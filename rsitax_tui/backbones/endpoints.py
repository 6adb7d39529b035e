"""From a name to all that is known of a model: its id, limits, abilities and price."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import msgspec

from rsitax_tui.backbones import ollama
from rsitax_tui.backbones.catalog import (
    OLLAMA_PROVIDERS,
    find_preset,
    foreign_key,
    is_free,
    key_to_send,
    key_variable,
    presets,
    price_set_for,
    provider_of,
)
from rsitax_tui.backbones.tokens import litellm_folder
from rsitax_tui.core.chat import WEEKDAYS, BackboneInfo, Price
from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.settings import Preset, Settings
from rsitax_tui.core.spec import SIMULATED, ToolProtocol

# The paper's limits. A larger model is held to them, unless a preset says otherwise.
CONTEXT_TOKENS, OUTPUT_TOKENS = 262_144, 65_536
EMBEDDING_CONTEXT_TOKENS = 2048

_RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cached": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
# Anthropic's longer cache lasts an hour, and OpenAI's twelve.
_LONG_CACHE_RATES = (
    "cache_creation_input_token_cost_above_1hr",
    "cache_creation_input_token_cost_above_12hr",
)


@dataclass(frozen=True)
class Endpoint:
    """A model and how to reach it."""

    info: BackboneInfo
    api_base: str | None
    key: str | None = field(repr=False)
    foreign_key: str | None = field(repr=False)
    """Never to be sent there."""
    timeout_s: float
    limits_known: bool = True
    """If not, no output limit is sent: a server rejects one that is larger than its context."""
    stream: bool = False


def backbone_endpoint(
    name: str, api_base: str | None, tool_protocol: ToolProtocol, settings: Settings
) -> Endpoint:
    """Raises InputError. Asks Ollama about a model of its own, and contacts nothing else."""
    name, preset = find_preset(name, settings)
    model = full_id(preset.model, [SIMULATED, *presets(settings)])
    api_base = api_base or _address_in(preset, name)
    key = key_to_send(model, api_base)
    listed = table_entry(model)
    if listed.get("mode") not in (None, "chat", "responses", "completion"):
        raise InputError(f"{model} is not a chat model, so it cannot be a backbone.")
    context, output = listed.get("max_input_tokens"), listed.get("max_output_tokens")
    has_tools, small = listed.get("supports_function_calling", True), False
    if provider_of(model) in OLLAMA_PROVIDERS:
        # The route `ollama/` pastes tools into the prompt.
        model, api_base = f"ollama_chat/{model.partition('/')[2]}", ollama.address(api_base)
        local = ollama.describe(model.partition("/")[2], api_base)
        context, output, has_tools, small = local.context_tokens, None, local.native_tools, local.small
    context_tokens = preset.context_tokens or min(context or CONTEXT_TOKENS, CONTEXT_TOKENS)
    output_tokens = preset.output_tokens or min(output or OUTPUT_TOKENS, context_tokens // 4, OUTPUT_TOKENS)
    if not 0 < output_tokens < context_tokens:
        raise InputError(
            f"The backbone '{name}' has no room for input: set its output_tokens ({output_tokens:,}) "
            f"well below its context_tokens ({context_tokens:,})."
        )
    if preset.native_tools is not None:
        has_tools = preset.native_tools
    if preset.compact is not None:
        small = preset.compact
    info = BackboneInfo(
        name=name,
        model=model,
        context_tokens=context_tokens,
        output_tokens=output_tokens,
        native_tools={"native": True, "text": False}.get(tool_protocol, has_tools),
        compact=small if tool_protocol == "auto" else tool_protocol == "compact",
        sampling=preset.model_dump(include={"temperature", "top_p", "reasoning_effort"}, exclude_none=True),
        price=price_set_for(settings, name, model) or preset.price or listed_price(listed),
    )
    # Anthropic demands a limit, and litellm would choose one above what budgets set aside.
    limits_known = any((context, preset.context_tokens, preset.output_tokens, model.startswith("anthropic/")))
    return Endpoint(
        info, api_base, key, foreign_key(model), settings.reply_timeout_s, limits_known, preset.stream
    )


def endpoint_beside(backbone: Endpoint, name: str, settings: Settings) -> Endpoint | None:
    """Another chat model of a backbone's provider, at its address. None unless its price is known.

    A free backbone has none beside it, since its run has no budget by default.
    """
    if is_free(backbone.info.model, backbone.info.price):
        return None
    model = f"{provider_of(backbone.info.model)}/{name}"
    if provider_of(model) in ("", *OLLAMA_PROVIDERS) or not (
        table_entry(model) or price_set_for(settings, model)
    ):
        return None
    try:
        endpoint = backbone_endpoint(model, backbone.api_base, "auto", settings)
    except InputError:
        return None
    return replace(endpoint, stream=backbone.stream) if endpoint.info.priced else None


def embedder_endpoint(name: str, api_base: str | None, settings: Settings) -> Endpoint:
    name, preset = find_preset(name, settings)
    model = full_id(preset.model, ["bm25"])
    api_base = api_base or _address_in(preset, name)
    key = key_to_send(model, api_base)
    listed = table_entry(model)
    if listed.get("mode") not in (None, "embedding"):
        raise InputError(f"{model} is not an embedding model. Name one, or bm25 to do without.")
    context = listed.get("max_input_tokens") or EMBEDDING_CONTEXT_TOKENS
    if provider_of(model) in OLLAMA_PROVIDERS:
        model, api_base = f"ollama/{model.partition('/')[2]}", ollama.address(api_base)
        context = ollama.describe(model.partition("/")[2], api_base).context_tokens
    info = BackboneInfo(
        name=name,
        model=model,
        context_tokens=preset.context_tokens or context,
        output_tokens=0,
        native_tools=False,
        price=price_set_for(settings, name, model) or preset.price or listed_price(listed),
    )
    return Endpoint(info, api_base, key, foreign_key(model), settings.reply_timeout_s)


def table_entry(model: str) -> dict[str, Any]:
    """Empty for a model that litellm does not list under that provider."""
    provider = provider_of(model)
    if provider in OLLAMA_PROVIDERS:
        return {}
    if entry := named_entry(model):
        return entry
    entry = named_entry(model.partition("/")[2].removeprefix("responses/"))
    return entry if entry.get("litellm_provider", "").startswith(provider) else {}


def full_id(model: str, other_names: list[str]) -> str:
    """With its provider. Raises InputError, and then suggests one of `other_names`."""
    provider, slash, rest = model.strip().partition("/")
    if provider and rest:
        return f"{provider.lower()}/{rest}"
    bare = provider.lower()
    if slash or not (entry := named_entry(bare)).get("mode"):
        raise InputError(
            f"Unknown model '{model}'. {suggestion(model, other_names)} Any other model is written "
            "provider/model, such as openai/NAME for the server at --api-base, or ollama_chat/NAME."
        )
    prefixed = f"{entry.get('litellm_provider')}/{bare}"
    return prefixed if key_variable(prefixed) else bare


def _address_in(preset: Preset, name: str) -> str | None:
    if preset.api_base and not preset.api_base.lower().startswith(("http://", "https://")):
        raise InputError(f"The api_base of the preset '{name}' must start with http:// or https://.")
    return preset.api_base


def listed_price(entry: dict[str, Any]) -> Price | None:
    """The table has zeros where it does not know, so a zero is never taken as free."""
    ranges = {
        int(tier["range"][0]): _rates(tier) for tier in entry.get("tiered_pricing", ()) if "range" in tier
    }
    rates = ranges.pop(0, {}) | _rates(entry)
    if "input" not in rates or ("output" not in rates and entry.get("mode") != "embedding"):
        return None
    rates = {"output": 0} | rates
    for key in entry:
        if found := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            ranges[int(found[2]) * 1000] = _rates(entry, found[1])
    tiers = [rates | ranges[above] | {"above": above} for above in sorted(ranges)]
    cheaper = entry.get("off_peak_pricing", {})
    hours = [period for window in cheaper.get("windows", [cheaper]) for period in _periods(window)]
    off_peak = rates | _rates(cheaper) | {"hours": hours} if hours else None
    return Price.model_validate(rates | {"tiers": tiers, "off_peak": off_peak})


def _rates(entry: dict[str, Any], suffix: str = "") -> dict[str, float]:
    keys = (*_RATES.items(), *(("cache_write_long", key) for key in _LONG_CACHE_RATES))
    return {name: round(rate * 1e6, 9) for name, key in keys if (rate := entry.get(key + suffix))}


def _periods(window: dict[str, Any]) -> list[str]:
    hours = window.get("hours_utc", [])
    days = [f"{WEEKDAYS[number - 1]} " for number in window.get("weekdays", ())] or [""]
    return [day + period for day in days for period in ([hours] if isinstance(hours, str) else hours)]


def named_entry(name: str) -> dict[str, Any]:
    return dict(json.loads(model_table().get(name, "{}")))


@cache
def model_table() -> dict[str, str]:
    """This is `litellm.model_cost`, read from its file so that a wrong name is reported at once.

    Each entry stays JSON, which takes a third of the memory.
    """
    text = (litellm_folder() / "model_prices_and_context_window_backup.json").read_bytes()
    table = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    return {name: msgspec.json.format(entry, indent=-1).decode() for name, entry in table.items()}
