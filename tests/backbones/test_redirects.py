"""A key goes only to the address that the user chose."""

import json

import pytest

from rsitax_tui.backbones import ollama
from rsitax_tui.backbones.opening import open_embedder
from rsitax_tui.backbones.protocol import Original, ProviderError, Request
from rsitax_tui.core.chat import BackboneInfo
from rsitax_tui.core.settings import Settings
from tests.support.billing_server import BillingServer, Raw

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydantic")

KEY = "a-key-for-the-test"
HELLO = [{"role": "user", "content": "Hello"}]
MODELS = ["openai/a", "openai/responses/a", "anthropic/a", "gemini/a", "azure/a", "cohere_chat/a"]


@pytest.fixture
def elsewhere(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC", "GEMINI", "AZURE", "COHERE", "OLLAMA"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
    with BillingServer(lambda request: Raw(401, {})) as other:
        yield other


def redirect(server, elsewhere, status):
    server.answer = lambda request: Raw(status, b"", {"Location": f"{elsewhere.url}/chat/completions"})


@pytest.mark.parametrize("model", MODELS)
async def test_a_redirect_is_named_and_not_followed(server, elsewhere, connect, model):
    backbone = await connect(model)
    body = {"messages": HELLO}
    passed = Original("messages" if "anthropic" in model else "chat", body, content=json.dumps(body).encode())
    for status in (301, 302, 303, 307, 308):
        redirect(server, elsewhere, status)
        for request in (Request(HELLO), Request(HELLO, original=passed)):
            with pytest.raises(ProviderError, match=f"redirects to {elsewhere.url}"):
                await backbone.complete(request)
    assert [KEY in str(request.headers) for request in server.requests] == [True] * 10
    assert elsewhere.requests == []


@pytest.mark.parametrize("model", ["openai/a", "gemini/a"])
async def test_an_embedding_follows_no_redirect(server, elsewhere, model):
    redirect(server, elsewhere, 307)
    info = BackboneInfo(name="a", model="a")
    embedder = await open_embedder(model, info, api_base=server.url, settings=Settings())
    with pytest.raises(ProviderError, match="redirects to"):
        await embedder.embed("Hello")
    assert elsewhere.requests == []


async def test_the_key_stays_behind_on_the_route_that_litellm_keeps_to_itself(
    server, elsewhere, connect, monkeypatch
):
    redirect(server, elsewhere, 307)
    backbone = await connect("aiohttp_openai/a")
    # litellm keeps that route's session, which belongs to the event loop of whichever test came first.
    monkeypatch.setattr("litellm.main.base_llm_aiohttp_handler.client_session", None)
    with pytest.raises(ProviderError):
        await backbone.complete(Request(HELLO))
    assert KEY in str(server.requests[0].headers)
    assert KEY not in str(elsewhere.requests)


def test_ollamas_key_stays_behind_when_its_models_are_listed(server, elsewhere):
    redirect(server, elsewhere, 302)
    assert ollama.model_names(server.url) == []
    assert [KEY in str(request.headers) for request in server.requests + elsewhere.requests] == [True, False]
