import asyncio
import copy
import json
import threading

import pytest

from rsitax_tui.agent.kira import TOOLS
from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.core.chat import Usage, text_of, tool_calls_of
from tests.support.billing_server import Raw, Reply
from tests.support.runs import slow_except

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydantic")

HELLO = [{"role": "user", "content": "Hello"}]
STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
ROUTES = ["openai/my-local", "deepseek-v4.1-flash", "gpt-6-luna", "openrouter/a/b", "hosted_vllm/a"]
on_every_route = pytest.mark.parametrize("name", ROUTES)


def followed_up(message):
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "Received."}
    return [*HELLO, json.loads(json.dumps(message)), result, {"role": "user", "content": "Go on"}]


@on_every_route
async def test_cached_and_reasoning_tokens_count_once(server, connect, name):
    server.queue(Reply("Hi", input=1000, cached=800, output=300, reasoning_tokens=200))
    completion = await (await connect(name)).complete(Request(HELLO, TOOLS))
    usage = completion.usage.model_copy(update={"off_peak": False})
    assert usage == Usage(input=1000, output=300, cached=800, reasoning=200)
    assert completion.usage.total == server.billed() == 1300
    assert (text_of(completion.message), completion.finish_reason) == ("Hi", "stop")


@on_every_route
async def test_usage_that_was_not_reported_is_not_invented(server, connect, name):
    server.queue(Reply("Hi", fault="no_usage"))
    completion = await (await connect(name)).complete(Request(HELLO, TOOLS))
    assert (text_of(completion.message), completion.usage) == ("Hi", None)


@on_every_route
async def test_broken_tool_arguments_arrive_with_their_usage(server, connect, name):
    server.queue(Reply(None, [("execute_commands", '{"cmd": "ls')]))
    completion = await (await connect(name)).complete(Request(HELLO, TOOLS))
    assert completion.usage.total == server.billed()
    assert [call.arguments for call in tool_calls_of(completion.message)] == [None]


@on_every_route
async def test_text_and_several_calls_stay_one_message(server, connect, name):
    server.queue(Reply("First", [("execute_commands", {"commands": []}), ("task_complete", {})]))
    message = (await (await connect(name)).complete(Request(HELLO, TOOLS))).message
    assert text_of(message) == "First"
    assert [call.name for call in tool_calls_of(message)] == ["execute_commands", "task_complete"]


@on_every_route
@pytest.mark.parametrize("reason", ["length", "content_filter"])
@pytest.mark.parametrize("content", ["Half a", None])
async def test_a_cut_or_filtered_reply_is_billed(server, connect, name, reason, content):
    server.queue(Reply(content, reasoning="Hmm", finish_reason=reason))
    completion = await (await connect(name)).complete(Request(HELLO, TOOLS))
    assert (completion.finish_reason, completion.usage.total) == (reason, server.billed())


@pytest.mark.parametrize("choices", [[], None, "nonsense", [{"message": 3}]])
async def test_a_reply_without_a_message_is_an_outage_and_keeps_its_usage(server, connect, choices):
    server.queue(Raw(200, {"choices": choices, "usage": {"prompt_tokens": 9, "completion_tokens": 2}}))
    with pytest.raises(ProviderError) as caught:
        await (await connect()).complete(Request(HELLO))
    assert (caught.value.fault, caught.value.billed.total) == ("unavailable", 11)


async def test_a_refusal_in_its_own_field_is_named(server, connect):
    choice = {"message": {"role": "assistant", "content": None, "refusal": "No."}, "finish_reason": "stop"}
    server.queue(Raw(200, {"choices": [choice]}))
    completion = await (await connect()).complete(Request(HELLO))
    assert (completion.message["content"], completion.finish_reason) == ("No.", "content_filter")


@pytest.mark.parametrize("name", ["deepseek-v4.1-flash", "openai/my-local"])
async def test_reasoning_goes_back_unchanged(server, connect, name):
    server.queue(Reply(None, [("task_complete", {})], reasoning="plan A"))
    backbone = await connect(name)
    message = (await backbone.complete(Request(HELLO, TOOLS))).message
    await backbone.complete(Request(followed_up(message), TOOLS))
    assert server.requests[1].messages[1]["reasoning_content"] == "plan A"


async def test_luna_takes_the_responses_route_and_gets_its_sealed_reasoning_back(server, connect):
    server.queue(Reply(None, [("task_complete", {})], reasoning="plan A"))
    backbone = await connect("gpt-6-luna")
    message = (await backbone.complete(Request(HELLO, TOOLS))).message
    await backbone.complete(Request(followed_up(message), temperature=0))
    first, second = server.requests
    assert (first.route, second.route) == ("responses", "responses")
    assert (first.body["model"], first.body["reasoning"]["effort"]) == ("gpt-6-luna", "high")
    assert (first.body["store"], first.body["include"]) == (False, ["reasoning.encrypted_content"])
    assert first.body["max_output_tokens"] == 65_536
    assert not {"temperature", "top_p"} & second.body.keys()
    assert second.body["input"][1]["encrypted_content"] == "sealed:plan A"
    assert [message["role"] for message in second.messages] == ["user", "assistant", "tool", "user"]


async def test_deepseek_is_sent_the_papers_sampling(server, connect):
    backbone = await connect("deepseek-v4.1-flash")
    await backbone.complete(Request(HELLO, TOOLS, role="judge", task="secret-task", seed=4242))
    await backbone.complete(Request(HELLO, temperature=0, max_output_tokens=100))
    first, second = (request.body for request in server.requests)
    assert first == {
        "model": "deepseek-flash",
        "messages": HELLO,
        "tools": TOOLS,
        "temperature": 1,
        "top_p": 0.95,
        "max_tokens": 65_536,
        "thinking": {"type": "enabled"},
        "reasoning_effort": "high",
        **STREAMED,
    }
    assert (second["temperature"], second["max_tokens"]) == (0, 100)


async def test_a_model_of_unknown_size_is_sent_no_output_limit(server, connect):
    await (await connect()).complete(Request(HELLO))
    assert server.requests[0].body == {"model": "my-local", "messages": HELLO, **STREAMED}


async def test_an_own_server_gets_the_presets_effort(server, connect):
    presets = {"mine": {"model": "openai/my-local", "reasoning_effort": "low", "api_base": server.url}}
    await (await connect("mine", api_base=None, backbones=presets)).complete(Request(HELLO))
    assert server.requests[0].body["reasoning_effort"] == "low"


@pytest.mark.parametrize("name", [*ROUTES, "anthropic/claude-sonnet-4-5"])
async def test_the_callers_messages_are_left_alone(server, connect, name):
    call = {"id": "c1", "type": "function", "function": {"name": "task_complete", "arguments": "{}"}}
    request = Request(followed_up({"role": "assistant", "content": None, "tool_calls": [call]}), TOOLS)
    before = copy.deepcopy(request)
    await (await connect(name)).complete(request)
    assert request == before


async def test_anthropics_cache_is_added_to_its_input(server, connect):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 800, "cache_creation_input_tokens": 100}
    content = [{"type": "thinking", "thinking": "Hmm", "signature": "s"}, {"type": "text", "text": "Hi"}]
    body = {"id": "m", "model": "m", "content": content, "stop_reason": "end_turn", "role": "assistant"}
    server.queue(Raw(200, body | {"usage": usage | {"output_tokens": 50}}))
    completion = await (await connect("anthropic/claude-sonnet-4-5")).complete(Request(HELLO))
    assert completion.usage == Usage(input=1000, output=50, cached=800, cache_written=100)
    assert completion.message["thinking_blocks"][0]["signature"] == "s"


async def test_geminis_thoughts_are_added_to_its_output(server, connect):
    usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 800, "candidatesTokenCount": 100}
    usage |= {"thoughtsTokenCount": 200, "totalTokenCount": 1300}
    candidate = {"content": {"role": "model", "parts": [{"text": "Hi"}]}, "finishReason": "STOP"}
    server.queue(Raw(200, {"candidates": [candidate], "usageMetadata": usage}))
    completion = await (await connect("gemini/gemini-2.5-flash")).complete(Request(HELLO))
    assert completion.usage == Usage(input=1000, output=300, cached=800, reasoning=200)
    assert completion.message["content"] == "Hi"


@pytest.mark.parametrize("name", ["openai/my-local", "deepseek-v4.1-flash", "gpt-6-luna"])
async def test_32_calls_are_in_flight_at_once_and_keep_their_own_usage(server, connect, name):
    everyone = threading.Barrier(32, timeout=120)

    def answer(request):
        everyone.wait()
        return Reply("Hi", input=int(request.messages[0]["content"]))

    server.answer = answer
    backbone = await connect(name)
    requests = [Request([{"role": "user", "content": str(size)}]) for size in range(1, 33)]
    completions = await asyncio.gather(*map(backbone.complete, requests))
    assert [completion.usage.input for completion in completions] == list(range(1, 33))


@pytest.mark.parametrize(
    ("name", "sent"), [("openai/gpt-4.1", 0), ("openai/my-local", 0), ("openai/o3", None)]
)
async def test_a_methods_temperature_is_sent_where_the_model_takes_one(server, connect, name, sent):
    await (await connect(name)).complete(Request(HELLO, temperature=0))
    assert server.requests[0].body.get("temperature") == sent


OTHER_PROVIDERS = (
    "azure azure_ai cerebras dashscope deepinfra fireworks_ai groq litellm_proxy llamafile lm_studio"
)
OTHER_PROVIDERS += " moonshot nebius together_ai xai zai"


@pytest.mark.parametrize("provider", slow_except(OTHER_PROVIDERS.split(), "azure", "lm_studio"))
async def test_each_route_of_litellms_goes_through_our_transport(server, connect, provider, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "a-key-for-the-test")
    completion = await (await connect(f"{provider}/a")).complete(Request(HELLO))
    assert (completion.usage.total, completion.warning) == (server.billed(), "")
    # A litellm proxy is told not to retry either.
    own = ["max_retries"] if provider == "litellm_proxy" else []
    assert server.requests[0].body.keys() == {"model", "messages", *STREAMED, *own}


async def test_bedrock_is_not_streamed_and_its_usage_is_read(server, connect, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "a-key-for-the-test")
    monkeypatch.setenv("AWS_REGION_NAME", "us-west-2")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    usage = {"inputTokens": 10, "outputTokens": 5, "cacheReadInputTokens": 80, "totalTokens": 95}
    message = {"role": "assistant", "content": [{"text": "Hi"}]}
    server.queue(Raw(200, {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}))
    completion = await (await connect("bedrock/converse/anthropic.claude-haiku-5-5")).complete(Request(HELLO))
    assert (text_of(completion.message), completion.usage) == ("Hi", Usage(input=90, output=5, cached=80))
    assert "cachePoint" in server.requests[0].text


@pytest.mark.parametrize(
    ("model", "variable", "given", "path"),
    [
        ("cohere_chat/v2/a", "COHERE_API_KEY", "/v2/chat", "/compatibility/v1/chat/completions"),
        ("cloudflare/a", "CLOUDFLARE_API_KEY", "/ai/run/", "/ai/v1/chat/completions"),
    ],
)
async def test_a_route_that_ignores_our_client_is_avoided(
    server, connect, monkeypatch, model, variable, given, path
):
    monkeypatch.setenv(variable, "a-key-for-the-test")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY123")
    backbone = await connect(model, api_base=server.url.removesuffix("/v1") + given)

    completion = await backbone.complete(Request(HELLO))
    assert (completion.usage.total, completion.warning) == (server.billed(), "")
    sent = server.requests[0]
    assert (sent.path, sent.body["model"]) == (path, "a")
    assert "a-key-for-the-test" in str(sent.headers) and "CANARY" not in str(sent.headers)
    server.queue(Reply(fault="server_error"), Reply(fault="drop"))
    for fault in ("unavailable", "lost"):
        with pytest.raises(ProviderError) as caught:
            await backbone.complete(Request(HELLO))
        assert caught.value.fault == fault
    assert len(server.requests) == 3
