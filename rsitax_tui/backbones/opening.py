"""Opens the model that a name stands for. Whatever is quick to check comes before litellm's slow import."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from rsitax_tui.backbones.catalog import find_preset, provider_of
from rsitax_tui.backbones.endpoints import backbone_endpoint, embedder_endpoint, table_entry
from rsitax_tui.backbones.protocol import Backbone, Embedder
from rsitax_tui.backbones.tokens import encoding
from rsitax_tui.core.chat import BackboneInfo
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.settings import Settings
from rsitax_tui.core.spec import SIMULATED, ToolProtocol

NO_EMBEDDING = ("bm25", "none")
EMBEDDING_MODELS = {
    "gemini": "gemini/gemini-embedding-001",
    "mistral": "mistral/mistral-embed",
    "openai": "openai/text-embedding-3-small",
}


def preload(backbone: str = "") -> None:
    """Does the slow part of a run's start ahead of time. It blocks, so call it in a thread."""
    if backbone.strip().lower() != SIMULATED:
        from rsitax_tui.backbones.litellm_setup import load_litellm

        load_litellm()
    encoding()


async def open_backbone(
    name: str,
    *,
    api_base: str | None,
    tool_protocol: ToolProtocol,
    settings: Settings,
    scripts: Mapping[str, Path | None],
) -> Backbone:
    """Raises InputError for an unknown model, a missing key or a setting that the model does not take."""
    if name.strip().lower() == SIMULATED:
        from rsitax_tui.backbones.simulated.backbone import SimulatedBackbone

        if tool_protocol == "compact":
            raise InputError(
                "The simulated backbone cannot play the compact agent, which is for small real models. "
                "Leave --tool-protocol out, or choose a model with --backbone."
            )
        return SimulatedBackbone(scripts, tool_protocol)
    from rsitax_tui.backbones.real import RealBackbone

    return await asyncio.to_thread(
        lambda: RealBackbone(backbone_endpoint(name, api_base, tool_protocol, settings), settings)
    )


async def open_embedder(
    choice: str | None, backbone_info: BackboneInfo, *, api_base: str | None, settings: Settings
) -> Embedder | None:
    """The chosen model, else the settings' one, else the one of the backbone's provider, if it has one."""
    if backbone_info.simulated:
        # A simulated run never spends on a model that it was not told to use.
        name = choice or SIMULATED
    elif not (name := choice or settings.embedding_model or ""):
        api_base = api_base or find_preset(backbone_info.name, settings)[1].api_base
        name = _providers_own(backbone_info.model, api_base)
    if name.strip().lower() in NO_EMBEDDING:
        return None
    if name.strip().lower() == SIMULATED:
        from rsitax_tui.backbones.simulated.backbone import SimulatedEmbedder

        return SimulatedEmbedder()
    from rsitax_tui.backbones.real import RealEmbedder

    return await asyncio.to_thread(lambda: RealEmbedder(embedder_endpoint(name, api_base, settings)))


def _providers_own(model: str, api_base: str | None) -> str:
    """A server that has a model of its own only speaks the provider's API, and has none of its models."""
    is_own_model = api_base and not table_entry(model)
    return NO_EMBEDDING[0] if is_own_model else EMBEDDING_MODELS.get(provider_of(model), NO_EMBEDDING[0])
