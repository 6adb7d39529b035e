"""Imports litellm so that it downloads nothing, prints nothing and costs as little time as it can."""

import gc
import logging
import os
import warnings
from functools import cache
from typing import Any

from rsitax_tui.backbones.real.lazy import lazy_reexports
from rsitax_tui.backbones.real.tap import install_tap

_ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # Any other mode loads a .env file from above the installed package.
    "LITELLM_MODE": "PRODUCTION",
    # Its Rust routes would go around the tap.
    "LITELLM_RUST": "false",
    "LITELLM_DROP_PARAMS": "false",
}
_LOGGERS = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")


@cache
def load_litellm() -> Any:
    os.environ.update(_ENVIRONMENT)
    for name in _LOGGERS:
        logging.getLogger(name).disabled = True
    # The import makes a million objects that live for ever. Frozen, no later collection walks them.
    gc.disable()
    try:
        with lazy_reexports("openai.types"):
            import litellm
            from litellm.litellm_core_utils.litellm_logging import Logging
    finally:
        gc.freeze()
        gc.enable()
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    litellm.disable_hf_tokenizer_download = True
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    _skip_bookkeeping(Logging)
    # This step imports litellm's proxy server, to map ids of uploaded files. No request of ours has any.
    litellm.main.update_messages_with_model_file_ids = lambda messages, **_: messages
    install_tap()
    return litellm


def _skip_bookkeeping(call_log: Any) -> None:
    """litellm prices each call and prepares it for its log exporters: half a call's time, and unused here."""

    def nothing(*_: object, **__: object) -> None:
        return None

    async def nothing_later(*_: object, **__: object) -> None:
        return None

    call_log.response_cost_calculator = call_log.success_handler = call_log.failure_handler = nothing
    call_log.async_success_handler = call_log.async_failure_handler = nothing_later
