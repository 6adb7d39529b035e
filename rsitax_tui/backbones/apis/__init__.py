"""One module for each API, with its requests, stream, usage and errors."""

from importlib import import_module
from typing import get_args

from rsitax_tui.backbones.apis.base import Api, Format
from rsitax_tui.backbones.apis.gemini import Gemini
from rsitax_tui.backbones.apis.ollama import Ollama
from rsitax_tui.backbones.apis.other import Other
from rsitax_tui.core.chat import ApiName

APIS: dict[str, Api] = {name: import_module(f"{__name__}.{name}").API for name in get_args(ApiName)}
"""Those in which an outside agent may speak. Each is the `API` of the module that has its name."""
_ONLY_PROVIDERS = (Gemini(), Ollama())
_OTHER = Other([APIS["chat"], APIS["messages"], *_ONLY_PROVIDERS])


def api_at(path: str) -> Api | None:
    return next((api for api in APIS.values() if api.is_at(path)), None)


def format_at(path: str) -> Format:
    """How to read the reply from a provider's address."""
    return api_at(path) or next((each for each in _ONLY_PROVIDERS if each.is_at(path)), _OTHER)
