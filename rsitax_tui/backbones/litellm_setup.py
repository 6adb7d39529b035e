"""Imports litellm, and makes the client through which it reaches our transport."""

import gc
import logging
import os
import threading
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

import httpx

from rsitax_tui.backbones.catalog import provider_of
from rsitax_tui.backbones.endpoints import Endpoint, model_table
from rsitax_tui.backbones.tokens import encoding
from rsitax_tui.backbones.transport import Transport

_ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # Any other mode loads a .env file from above the installed package.
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_DROP_PARAMS": "false",
    # With these two, a chat request goes through the client that litellm is given.
    "LITELLM_RUST": "false",
    "EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER": "True",
}
# For these, `client` would have to be one of the SDK's. Without one, they take `litellm.aclient_session`.
_CHAT_THROUGH_OPENAIS_SDK = ("azure", "azure_text", "text-completion-inception", "text-completion-openai")
_EMBED_THROUGH_OPENAIS_SDK = (
    *("azure", "azure_ai", "fireworks_ai", "litellm_proxy", "mistral", "nebius", "nvidia_nim", "openai"),
    *("together_ai", "wandb", "xinference"),
)
# litellm sends some of their models by another route. Asking it about any other provider may begin a sign-in.
_REROUTED = ("anthropic", "azure_ai")
_LOGGERS = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")
_loading = threading.Lock()


def load_litellm() -> Any:
    """Imports litellm so that it downloads nothing, prints nothing and sends through our transport."""
    with _loading:
        return _configured_litellm()


@cache
def _configured_litellm() -> Any:
    os.environ.update(_ENVIRONMENT)
    # Routers drop a connection that stays silent while a model thinks.
    os.environ.setdefault("AIOHTTP_SO_KEEPALIVE", "true")
    for name in _LOGGERS:
        logging.getLogger(name).disabled = True
    # These come first, so that the import takes over the memory that loading them has freed.
    model_table()
    tokenizer = encoding()
    # The import makes a million objects that live for ever. Frozen, no later collection walks them.
    gc.disable()
    try:
        import litellm
        from litellm.integrations.custom_logger import CustomLogger
        from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler
    finally:
        gc.freeze()
        gc.enable()
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    litellm.disable_hf_tokenizer_download = True
    # Its own counts are never used, so it need not load a second vocabulary for them.
    litellm.encoding = litellm.main.encoding = tokenizer
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    warnings.filterwarnings("ignore", message=".* using the `ReadOnly` qualifier")
    # litellm's own client makes the connection, so that its settings for proxies and certificates hold.
    network = AsyncHTTPHandler().create_client(timeout=None, event_hooks=None)
    litellm.aclient_session = httpx.AsyncClient(transport=Transport(network), timeout=network.timeout)
    litellm.module_level_aclient = AsyncHTTPHandler(client=litellm.aclient_session)

    class KeepClient(CustomLogger):  # type: ignore[misc]
        """litellm forgets the client when it turns a chat request into one for OpenAI's Responses."""

        async def async_pre_call_deployment_hook(self, kwargs: dict[str, Any], call_type: Any) -> Any:
            return kwargs | {"client": litellm.module_level_aclient} if call_type == "aresponses" else None

    litellm.callbacks = [KeepClient()]
    return litellm


def route_of(model: str, api_base: str | None) -> str:
    """The provider whose code litellm uses for this model at this address."""
    provider = provider_of(model)
    if provider in _REROUTED:
        litellm = load_litellm()
        # An address that it cannot read is reported by the first call.
        with suppress(litellm.BadRequestError):
            return str(litellm.get_llm_provider(model, api_base=api_base)[1])
    return provider


def client_argument(endpoint: Endpoint, *, embeds: bool = False) -> dict[str, Any]:
    """The argument with which a call of litellm's goes through our transport."""
    through_sdk = _EMBED_THROUGH_OPENAIS_SDK if embeds else _CHAT_THROUGH_OPENAIS_SDK
    route = route_of(endpoint.info.model, endpoint.api_base)
    return {} if route in through_sdk else {"client": load_litellm().module_level_aclient}
