"""One module for each API, with its requests, stream, usage and errors."""

from rsitax_tui.backbones.apis.base import Api, Format
from rsitax_tui.backbones.apis.chat import Chat
from rsitax_tui.backbones.apis.gemini import Gemini
from rsitax_tui.backbones.apis.messages import Messages
from rsitax_tui.backbones.apis.ollama import Ollama
from rsitax_tui.backbones.apis.other import Other
from rsitax_tui.backbones.apis.responses import Responses

APIS: dict[str, Api] = {api.name: api for api in (Chat(), Messages(), Responses())}
"""Those in which an outside agent may speak."""
_ONLY_PROVIDERS = (Gemini(), Ollama())
_OTHER = Other([APIS["chat"], APIS["messages"], *_ONLY_PROVIDERS])


def api_at(path: str) -> Api | None:
    return next((api for api in APIS.values() if path.rstrip("/").endswith(api.path)), None)


def format_at(path: str) -> Format:
    """How to read the reply from a provider's address."""
    return api_at(path) or next((each for each in _ONLY_PROVIDERS if path.endswith(each.path)), _OTHER)
