"""Imports litellm, and sets it up to send everything through our transport."""

import gc
import logging
import os
import threading
import warnings
from functools import cache
from typing import Any

import httpx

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
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    warnings.filterwarnings("ignore", message=".* using the `ReadOnly` qualifier")
    # litellm's own client makes the connection, so that its settings for proxies and certificates hold.
    create_client = AsyncHTTPHandler.create_client

    def create_watched_client(*arguments: Any, **options: Any) -> httpx.AsyncClient:
        network = create_client(*arguments, **options)
        return httpx.AsyncClient(transport=Transport(network), timeout=network.timeout)

    # Some routes, such as Cohere's and Gemini's embeddings, ignore the client that they are given.
    AsyncHTTPHandler.create_client = create_watched_client
    litellm.aclient_session = AsyncHTTPHandler().create_client(timeout=None, event_hooks=None)
    litellm.module_level_aclient = AsyncHTTPHandler(client=litellm.aclient_session)

    class KeepClient(CustomLogger):  # type: ignore[misc]
        """litellm forgets the client when it turns a chat request into one for OpenAI's Responses."""

        async def async_pre_call_deployment_hook(self, kwargs: dict[str, Any], call_type: Any) -> Any:
            return kwargs | {"client": litellm.module_level_aclient} if call_type == "aresponses" else None

    litellm.callbacks = [KeepClient()]
    return litellm


def rehearse_a_call() -> None:
    """litellm loads a tokenizer and more at its first call. This one is mocked, so nothing is sent."""
    litellm = load_litellm()
    litellm.encoding.encode(".")
    litellm.completion("openai/gpt-4o", [{"role": "user", "content": "."}], mock_response=".")
