import socket

import pytest

from rsitax_tui.agent.kira import TOOLS
from rsitax_tui.backbones.catalog import local_models
from rsitax_tui.backbones.opening import open_embedder
from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.core.chat import Usage
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.settings import Settings
from tests.support.billing_server import Raw

HELLO = [{"role": "user", "content": "Hello"}]
CHAT = {"message": {"role": "assistant", "content": "Hi"}, "done": True, "done_reason": "stop"}


@pytest.fixture
def ollama(server, monkeypatch):
    def answer(request):
        if request.path == "/api/tags":
            return Raw(200, {"models": [{"name": "tiny:latest"}, {"name": "nomic-embed-text:latest"}]})
        if request.body.get("model", request.body.get("name")) != "tiny":
            return Raw(404, {"error": "model not found"})
        if request.path == "/api/show":
            return Raw(200, {"capabilities": ["completion"], "model_info": {"llama.context_length": 131_072}})
        if request.path == "/api/embed":
            return Raw(200, {"embeddings": [[0.5, 1]], "prompt_eval_count": 3})
        return Raw(200, CHAT | {"prompt_eval_count": 12, "eval_count": 3})

    server.answer = answer
    monkeypatch.setenv("OLLAMA_API_BASE", server.url.removesuffix("v1"))
    return server


def test_local_chat_models_are_listed(ollama):
    assert [(m.name, m.ready, m.paid) for m in local_models()] == [("ollama_chat/tiny", True, False)]


@pytest.mark.parametrize("body", [b"<html>", [], {"models": 3}, {"models": [{}]}])
def test_another_program_at_ollamas_address_lists_nothing(ollama, body):
    ollama.queue(Raw(200, body))
    assert local_models() == []


async def test_a_stopped_ollama_lists_nothing_and_is_named_on_opening(connect, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_API_BASE", f"127.0.0.1:{not_listening.getsockname()[1]}")
        assert local_models() == []
        with pytest.raises(InputError, match="ollama serve"):
            await connect("ollama_chat/tiny", api_base=None)


async def test_a_model_that_is_not_pulled(ollama, connect):
    with pytest.raises(InputError, match=r"It has: nomic-embed-text, tiny\. Run: ollama pull huge"):
        await connect("ollama_chat/huge", api_base=None)


@pytest.mark.parametrize("name", ["ollama_chat/tiny", "ollama/tiny"])
async def test_ollama_is_told_the_context_and_not_to_cut_the_prompt(ollama, connect, name):
    backbone = await connect(name, api_base=None)
    assert (backbone.info.context_tokens, backbone.info.native_tools) == (32_768, False)
    assert (await backbone.complete(Request(HELLO))).usage == Usage(input=12, output=3)
    asked = len(ollama.requests)
    await backbone.complete(Request(HELLO))
    (sent,) = ollama.requests[asked:]
    assert (sent.path, sent.body["truncate"]) == ("/api/chat", False)
    assert sent.body["options"] == {"num_ctx": 32_768, "num_predict": 8192}


async def test_counts_that_ollama_left_out_are_not_estimated(ollama, connect):
    backbone = await connect("ollama_chat/tiny", api_base=None)
    await backbone.complete(Request(HELLO))
    ollama.queue(Raw(200, CHAT))
    assert (await backbone.complete(Request(HELLO))).usage is None


async def test_ollama_embeds(ollama, connect):
    info = (await connect("ollama_chat/tiny", api_base=None)).info
    embedder = await open_embedder("ollama/tiny", info, api_base=None, settings=Settings())
    embedding = await embedder.embed("Hello")
    assert (embedding.vector, embedding.usage) == ([0.5, 1.0], Usage(input=3))


@pytest.mark.real_model
async def test_a_real_model_reports_usage_overflow_and_its_lack_of_tools(connect):
    backbone = await connect("ollama_chat/smol", api_base=None)
    assert (backbone.info.context_tokens, backbone.info.native_tools) == (8192, False)
    completion = await backbone.complete(Request(HELLO, max_output_tokens=2))
    assert (completion.finish_reason, completion.usage.output) == ("length", 2)
    too_long = Request([{"role": "user", "content": "word " * 20_000}], max_output_tokens=2)
    for request, fault in [(Request(HELLO, TOOLS), "tools_unsupported"), (too_long, "context_overflow")]:
        with pytest.raises(ProviderError) as caught:
            await backbone.complete(request)
        assert caught.value.fault == fault
