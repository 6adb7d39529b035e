"""The three APIs in which an outside agent may speak, each read into chat messages and written from them."""

from rsitax_tui.backbones.apis.base import Api
from rsitax_tui.backbones.apis.chat import Chat
from rsitax_tui.backbones.apis.messages import Messages
from rsitax_tui.backbones.apis.responses import Responses

APIS: dict[str, Api] = {api.name: api for api in (Chat(), Messages(), Responses())}


def api_at(path: str) -> Api | None:
    return next((api for api in APIS.values() if path.rstrip("/").endswith(api.path)), None)
