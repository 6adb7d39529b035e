import json
import os
import socket

import httpx
import pytest

from rsitax_tui.agent.kira import TOOLS
from rsitax_tui.backbones.catalog import local_models
from rsitax_tui.backbones.opening import open_embedder
from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.core.chat import Usage, tool_calls_of
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.settings import Settings
from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import Raw
from tests.support.model import served, write_stream
from tests.support.runs import start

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


async def test_a_stream_of_lines_with_thinking_and_two_calls(ollama, connect):
    backbone = await connect("ollama_chat/tiny", api_base=None, tool_protocol="native")
    calls = [{"function": {"name": "task_complete", "arguments": {"n": n}}} for n in (1, 2)]
    pieces = [{"thinking": "Hm"}, {"thinking": "m"}, {"content": "Hi"}, *({"tool_calls": [c]} for c in calls)]
    counts = {"prompt_eval_count": 12, "prompt_eval_cached_count": 5, "eval_count": 3}
    lines = [*({"message": piece, "done": False} for piece in pieces), {"done": True} | counts]
    for sent in (lines, lines[:-1], [*lines[:-1], {"error": "the runner stopped"}]):
        body = "\n".join(map(json.dumps, sent)).encode()
        ollama.queue(Raw(200, body, {"Content-Type": "application/x-ndjson"}))

    completion = await backbone.complete(Request(HELLO, TOOLS))
    assert completion.usage == Usage(input=12, cached=5, output=3)
    assert (completion.message["reasoning_content"], completion.message["content"]) == ("Hmm", "Hi")
    assert [call.arguments for call in tool_calls_of(completion.message)] == [{"n": 1}, {"n": 2}]
    for fault in ("lost", "unavailable"):
        with pytest.raises(ProviderError) as caught:
            await backbone.complete(Request(HELLO, TOOLS))
        assert (caught.value.fault, caught.value.billed.estimated) == (fault, True)


@pytest.mark.real_model
async def test_a_streamed_run_has_ollamas_own_counts_on_its_ledger(tmp_path, server):
    """The run goes through a relay, which reads Ollama's counts for itself."""
    counted = []

    def relay(request):
        url = os.environ["OLLAMA_API_BASE"].rstrip("/") + request.path
        reply = httpx.post(url, json=request.body, timeout=280)
        if request.path == "/api/chat" and reply.is_success:
            counted.append([json.loads(line) for line in reply.content.splitlines()])
        return Raw(reply.status_code, reply.content, {"Content-Type": reply.headers["content-type"]})

    server.answer = relay
    model = os.environ.get("RSITAX_TEST_MODEL", "smol")
    spec = served(server, write_stream(tmp_path, 2), backbone=f"ollama_chat/{model}", method="srn", window=1)
    path, halt = await start(tmp_path, **spec, max_turns=2, parallel=1)

    total = open_run(path).spend.total
    print(f"{len(counted)} calls in {sum(map(len, counted))} pieces: {total}")
    assert halt.status == "finished", halt.reason
    assert any(len(lines) > 2 for lines in counted)
    assert total.input == sum(lines[-1]["prompt_eval_count"] for lines in counted)
    assert total.output == sum(lines[-1]["eval_count"] for lines in counted)
    assert (total.calls, total.estimated) == (len(counted), 0)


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
