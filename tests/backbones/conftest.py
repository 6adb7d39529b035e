import pytest

from rsitax_tui.backbones.opening import open_backbone
from rsitax_tui.core.settings import Settings
from tests.support.billing_server import BillingServer


@pytest.fixture
def server():
    with BillingServer() as server:
        yield server


@pytest.fixture
def connect(server):
    async def connect(name="openai/my-local", *, api_base=server.url, tool_protocol="auto", **settings):
        return await open_backbone(
            name, api_base=api_base, tool_protocol=tool_protocol, settings=Settings(**settings), scripts={}
        )

    return connect
