"""A key goes only to the address that the user chose."""

import contextlib
import json
import socket

import httpx
import pytest

from rsitax_tui.backbones import ollama
from rsitax_tui.backbones.endpoints import Endpoint
from rsitax_tui.backbones.litellm_setup import load_litellm
from rsitax_tui.backbones.opening import open_embedder
from rsitax_tui.backbones.protocol import Original, ProviderError, Request
from rsitax_tui.backbones.real import RealBackbone, RealEmbedder
from rsitax_tui.backbones.transport import Transport
from rsitax_tui.core.chat import BackboneInfo
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.settings import Settings
from tests.support.billing_server import BillingServer, Raw

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydantic")

KEY = "a-key-for-the-test"
HELLO = [{"role": "user", "content": "Hello"}]
MODELS = ["openai/a", "openai/responses/a", "anthropic/a", "gemini/a", "azure/a", "azure/responses/a"]
MODELS += ["cohere_chat/a", "cloudflare/a", "azure_ai/a", "azure_ai/gpt-4o"]


@pytest.fixture
def elsewhere(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC", "GEMINI", "AZURE", "AZURE_AI", "COHERE", "CLOUDFLARE", "OLLAMA"):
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


@pytest.mark.parametrize("model", ["openai/a", "gemini/a", "azure/a", "cohere/a", "mistral/a"])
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


async def test_a_model_whose_key_would_follow_a_redirect_is_refused(connect):
    with pytest.raises(InputError, match="redirect could take your key"):
        await connect("anthropic/claude-2")


@pytest.mark.parametrize("provider", ["anthropic_text", "sagemaker"])
async def test_a_route_that_would_ignore_our_client_goes_by_the_chat_route(
    elsewhere, connect, monkeypatch, provider
):
    for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    sent = []

    async def keep_back(transport, request):
        sent.append(json.loads(request.content))
        raise httpx.ConnectError("kept back")

    monkeypatch.setattr(Transport, "handle_async_request", keep_back)
    with pytest.raises(ProviderError):
        await (await connect(f"{provider}/a")).complete(Request(HELLO))
    assert [message["role"] for body in sent for message in body["messages"]] == ["user"]


@pytest.mark.slow
async def test_every_route_uses_our_client_or_a_header_that_no_redirect_carries(monkeypatch):
    """httpx drops `Authorization` on the way to another host. Nothing is sent here."""
    litellm, unprotected, seen = load_litellm(), set(), set()

    def keep_back(client, request, **_):
        seen.add(provider)
        carriers = {name for name, value in request.headers.items() if KEY in value}
        if client is not litellm.aclient_session and carriers - {"authorization"}:
            unprotected.add(provider)
        raise ValueError("kept back")

    def refuse(*_, **__):
        raise OSError("kept back")

    for client in (httpx.Client, httpx.AsyncClient):
        monkeypatch.setattr(client, "send", keep_back)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    # These would begin a sign-in.
    left_out = {"chatgpt", "github_copilot", "vertex_ai", "vertex_ai_beta"}
    for provider in {getattr(name, "value", name) for name in litellm.provider_list} - left_out:
        info = BackboneInfo(name="a", model=f"{provider}/a")
        endpoint = Endpoint(info, "http://server.invalid/v1", KEY, None, timeout_s=10)
        with contextlib.suppress(ProviderError, InputError):
            await RealBackbone(endpoint, Settings()).complete(Request(HELLO))
        with contextlib.suppress(ProviderError, InputError):
            await RealEmbedder(endpoint).embed("Hello")
    assert len(seen) > 100
    assert unprotected == set()


def test_ollamas_key_stays_behind_when_its_models_are_listed(server, elsewhere):
    redirect(server, elsewhere, 302)
    assert ollama.model_names(server.url) == []
    assert [KEY in str(request.headers) for request in server.requests + elsewhere.requests] == [True, False]
