"""Translation keeps each API's rules on ids, order and pairing, toward the provider and toward the agent."""

import json
import random
import re

import pytest

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.offline import kept_offline
from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.core.chat import Usage
from tests.backbones.test_routes import HELLO, written_in
from tests.support.billing_server import Reply

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydantic")

# The ids that each backbone takes.
BACKBONES = {
    "openai/my-local": r".{1,40}",
    "mistral/mistral-large-latest": r"[A-Za-z0-9]{9}",
    "anthropic/claude-haiku-5-5": r"[A-Za-z0-9_-]+",
    "gpt-6-luna": r".{1,64}",
}
SPEAKS = dict(zip(BACKBONES, ("chat", "chat", "messages", "responses"), strict=True))
TRANSLATIONS = [(api, model) for api in APIS for model in BACKBONES if api != SPEAKS[model]]
IDS = ["call_0", "call_0", "call_1", "functions.bash:0", "functions_bash_0", "a+b/" * 30, "toolu_01ABCDEF"]
SCHEMA = {"type": "object", "properties": {}}
TOOLS = {
    "chat": [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}],
    "messages": [{"name": "bash", "input_schema": SCHEMA}],
    "responses": [{"type": "function", "name": "bash", "parameters": SCHEMA}],
}


def said(api, text, calls):
    """A reply with calls, each an id and a number, as an agent keeps it in its history."""
    functions = [(id, "bash", json.dumps({"n": n}) if n % 5 else f'{{"n": {n}, "cut') for id, n in calls]
    message = {
        "content": text,
        "tool_calls": [{"id": i, "function": {"name": f, "arguments": a}} for i, f, a in functions],
    }
    if api == "messages":
        uses = [{"type": "tool_use", "id": id, "name": "bash", "input": {"n": n}} for id, n in calls]
        return [{"role": "assistant", "content": [{"type": "text", "text": text}, *uses]}]
    reply = APIS[api].reply({"input": []}, message, "stop", Usage(), "tag")
    return reply["output"] if api == "responses" else [reply["choices"][0]["message"]]


def result(api, call_id, text):
    if api == "chat":
        return {"role": "tool", "tool_call_id": call_id, "content": text}
    if api == "responses":
        return {"type": "function_call_output", "call_id": call_id, "output": text}
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": text}]}


def untidy_history(api, luck):
    """Ids repeat, results are missing, late, out of order or without a call, and replies are empty."""
    history, number = list(HELLO), 0
    for _ in range(luck.randint(1, 4)):
        ids = luck.sample(sorted(set(IDS)), luck.randint(0, 3))
        calls = [(call_id, number := number + 1) for call_id in ids]
        later = [result(api, call_id, f"result {n}.") for call_id, n in calls if luck.random() < 0.8]
        later += luck.choice([[], [{"role": "user", "content": "Hurry."}], [result(api, "gone", "orphan.")]])
        luck.shuffle(later)
        history += [
            *said(api, luck.choice(["", "Working."]), calls),
            *later,
            {"role": "user", "content": "On."},
        ]
    return history


def check_rules(messages, id_form):
    awaited, seen = [], set()
    for message in messages:
        if message["role"] == "tool":
            call_id, number = awaited.pop(0)
            assert message["tool_call_id"] == call_id
            assert re.search(rf"result {number}\.|no result", str(message["content"]))
            continue
        assert not awaited
        assert message.get("content") or message.get("tool_calls")
        for call in message.get("tool_calls") or ():
            assert call["id"] not in seen and re.fullmatch(id_form, call["id"])
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            seen.add(call["id"])
            awaited.append((call["id"], re.search(r"\d+", call["function"]["arguments"])[0]))
    assert not awaited


@pytest.mark.parametrize(("api", "model"), TRANSLATIONS)
async def test_a_provider_gets_a_well_formed_history_that_lacks_no_result(server, connect, api, model):
    backbone = await connect(model)
    for seed in range(15):
        history = untidy_history(api, random.Random(seed))
        await backbone.complete(written_in(api, tools=TOOLS[api], **{APIS[api].history_field: history}))
        sent = server.requests[-1]
        check_rules(sent.messages, BACKBONES[model])
        results = (re.findall(r"result \d+\.|orphan\.", text) for text in (sent.text, json.dumps(history)))
        assert sorted(next(results)) == sorted(next(results)), seed


def calls_in(api, reply):
    return APIS[api].message_in(reply)["tool_calls"]


@pytest.mark.parametrize("api", ["messages", "responses"])
async def test_an_agent_gets_ids_that_are_new_and_that_every_api_takes(server, connect, api):
    luck, backbone, history, seen = random.Random(0), await connect(), list(HELLO), []

    def reshape(request, body):
        for call in body["choices"][0]["message"]["tool_calls"]:
            call["id"] = luck.choice(["", *IDS])

    server.reshape = reshape
    server.answer = lambda request: Reply("", [("bash", {})] * luck.randint(1, 3))
    for _ in range(20):
        request = written_in(api, tools=TOOLS[api], **{APIS[api].history_field: history})
        completion = await backbone.complete(request)
        reply = APIS[api].reply(request.original.body, completion.message, "tool_calls", Usage(), "tag")
        seen += (ids := [call["id"] for call in calls_in(api, reply)])
        history += (
            reply["output"] if api == "responses" else [{"role": "assistant", "content": reply["content"]}]
        )
        history += [result(api, call_id, "ok") for call_id in ids]
    assert len(set(seen)) == len(seen) > 20
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call_id) for call_id in seen)


async def test_what_translation_drops_is_named(connect):
    document = {"type": "document", "source": {"type": "base64", "data": "AA=="}}
    request = written_in(
        "messages",
        messages=[result("messages", "a", [document])],
        tools=[*TOOLS["messages"], {"type": "web_search_20250305", "name": "web_search"}],
        thinking={"type": "adaptive"},
        tool_choice={"type": "auto"},
        metadata={"user_id": "a"},
        temperature=1,
    )
    departures = (await (await connect()).complete(request)).departures
    assert departures[1] == "Requests reach openai/my-local without: document, thinking, web_search_20250305."


async def test_the_mark_of_a_failed_tool_is_named_as_dropped(connect):
    failed = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "is_error": True}]}
    departures = (await (await connect()).complete(written_in("messages", messages=[failed]))).departures
    assert departures[1].endswith("without: is_error.")


async def test_what_a_passed_request_loses_is_named_too(connect, server):
    departures = (await (await connect()).complete(written_in("chat", service_tier="priority"))).departures
    assert departures == ("Requests reach openai/my-local without: service_tier.",)
    assert "service_tier" not in server.requests[0].body


async def test_items_of_responses_that_have_no_chat_form_are_named(connect):
    items = [{"type": "additional_tools", "tools": [{"type": "tool_search"}]}, {"type": "compaction"}, *HELLO]
    departures = (await (await connect()).complete(written_in("responses", input=items))).departures
    assert departures[1].endswith("without: compaction, tool_search.")


LINK = "https://example.invalid/answer"
REACHING = {
    "chat": {
        "tools": [{"type": "openrouter:web_search"}, {"type": "a_later_tool"}],
        "web_search_options": {},
        "plugins": [{"id": "web"}],
        "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": LINK}}]}],
    },
    "messages": {
        "tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}, {"type": "a_later_tool"}],
        "tool_choice": {"type": "tool", "name": "web_fetch"},
        "mcp_servers": [{"url": LINK}],
        "messages": [result("messages", "a", [{"type": "document", "source": {"type": "url", "url": LINK}}])],
    },
    "responses": {
        "tools": [{"type": "web_search"}, {"type": "shell", "environment": {"type": "container_auto"}}],
        "tool_choice": {"type": "web_search"},
        "input": [
            {
                "type": "additional_tools",
                "tools": [{"type": "mcp", "server_url": LINK}, {"type": "a_later_tool"}],
            },
            {"role": "user", "content": [{"type": "input_file", "file_url": LINK}]},
        ],
    },
}


@pytest.mark.parametrize("api", APIS)
def test_offline_only_the_tools_that_the_agent_runs_are_kept(api):
    body = REACHING[api] | {"tools": [*REACHING[api]["tools"], *TOOLS[api]]}
    kept, removed = kept_offline(APIS[api], body)
    assert kept["tools"] == TOOLS[api]
    assert not re.search("web|later|container|example|tool_choice|plugins", json.dumps(kept))
    assert "a_later_tool" in removed
    assert "tools" not in kept_offline(APIS[api], REACHING[api])[0]


@pytest.mark.parametrize("api", APIS)
def test_offline_a_request_that_reaches_nothing_is_left_as_it_is(api):
    history = [{"role": "user", "content": LINK}, *said(api, LINK, [("a", 1)]), result(api, "a", LINK)]
    body = {APIS[api].history_field: history, "tools": TOOLS[api], "tool_choice": "required"}
    assert kept_offline(APIS[api], body) == (body, set())


@pytest.mark.parametrize("model", ["openrouter/a/b:online", "groq/compound", "openai/gpt-4o-search-preview"])
async def test_offline_a_model_that_always_searches_is_not_asked(server, connect, model):
    with pytest.raises(ProviderError, match="searches the web"):
        await (await connect(model)).complete(Request(HELLO, offline=True))
    await (await connect("openrouter/nousresearch/a")).complete(Request(HELLO, offline=True))
    assert len(server.requests) == 1
