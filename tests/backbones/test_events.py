"""Server-sent events are read by their standard, and a reply is whole or exact only if its API says so."""

import json
import random
from itertools import pairwise

import httpx
import pytest

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.protocol import Original, ProviderError, Request
from rsitax_tui.backbones.transport import Exchange, ExchangeEnded, Transport, current_exchange
from tests.support import wire_formats
from tests.support.billing_server import Received, Reply, event_stream

HELLO = [{"role": "user", "content": "Hello"}]
MODELS = {"chat": "openai/my-local", "messages": "anthropic/claude-haiku-5-5", "responses": "gpt-6-luna"}
TEXT = "<thinking>Ein Plan €</thinking>\u2028data: [DONE]\r\n" * 4
NOISE = [": a comment", "event: ping\ndata: 21:40:00", "event: ping\ndata: {late", "data: alive", "retry: 9"]
on_every_api = pytest.mark.parametrize("api", APIS)


def events_of(api, reply=None, **changes):
    body = {"model": "m", "stream_options": {"include_usage": True}}
    request = Received(APIS[api].path, {}, body, input=90, output=2000)
    whole = wire_formats.body_of(request, reply or Reply(TEXT, [("bash", {"command": "ls"})]), "tag")
    return list(wire_formats.events_of(request, whole | changes))


def passed(api, **fields):
    body = {"model": "m", APIS[api].history_field: HELLO, "stream": True} | fields
    return APIS[api].request(Original(api, body, content=json.dumps(body).encode()))


def framed(events, luck):
    """In any of the ways that the standard allows."""
    blocks = []
    for event in events:
        blocks += luck.sample(NOISE, luck.randrange(2))
        if not isinstance(event, str):
            lines = json.dumps(event, ensure_ascii=False, indent=luck.choice([None, 1])).split("\n")
            event = "\n".join(f"data:{luck.choice(['', ' '])}{line}" for line in lines)
        blocks.append(luck.choice(["", "id: 7\n", "unknown: field\n"]) + event)
    text = "\n\n".join(blocks) + luck.choice(["\n\n", "\n", ""])
    return (luck.choice(["", "\ufeff"]) + text.replace("\n", luck.choice(["\n", "\r\n", "\r"]))).encode()


async def read(api, pieces):
    """The exchange after these pieces have arrived. A piece that is an exception breaks the connection."""

    async def arriving():
        for piece in pieces:
            if isinstance(piece, Exception):
                raise piece
            yield piece

    def answer(request):
        return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=arriving())

    exchange = Exchange(None, stream=True, as_written=True)
    transport = Transport(httpx.AsyncClient(transport=httpx.MockTransport(answer)))
    token = current_exchange.set(exchange)
    with pytest.raises(ExchangeEnded):
        await transport.handle_async_request(httpx.Request("POST", f"http://mock{APIS[api].path}"))
    current_exchange.reset(token)
    return exchange


@on_every_api
async def test_a_reply_is_the_same_however_its_events_are_framed_and_split(api):
    plain = await read(api, [event_stream(*events_of(api)).body])
    assert APIS[api].message_in(plain.body)["content"] == TEXT
    for seed in range(40):
        luck = random.Random(seed)
        data = framed(events_of(api), luck)
        cuts = [0, *sorted(luck.sample(range(len(data)), 60)), len(data)]
        exchange = await read(api, [data[start:end] for start, end in pairwise(cuts)])
        assert (exchange.body, exchange.whole, exchange.events.usage_is_final) == (plain.body, True, True), (
            seed
        )


@on_every_api
async def test_a_stream_cut_anywhere_is_lost_or_reaches_the_agent_with_its_end(api):
    data = event_stream(*events_of(api)).body
    expected, outcomes = APIS[api].message_in((await read(api, [data])).body), set()
    for size in range(len(data), len(data) - 500, -7):
        exchange = await read(api, [data[:size], httpx.ReadError("broken")])
        outcomes.add(exchange.whole)
        if exchange.whole:
            again = await read(api, [exchange.events.as_passed_on(bytes(exchange.content), hide_usage=False)])
            assert (again.whole, again.events.closed) == (True, True), size
            assert APIS[api].message_in(again.body) == expected
    assert outcomes == {True, False}


async def test_events_with_no_blank_line_between_them_are_read():
    exchange = await read("chat", [event_stream(*events_of("chat")).body.replace(b"\n\n", b"\n")])
    assert (exchange.whole, APIS["chat"].message_in(exchange.body)["content"]) == (True, TEXT)


async def test_an_error_event_in_plain_text_is_a_failure(server, connect):
    server.queue(event_stream("event: error\ndata: upstream is down"))
    with pytest.raises(ProviderError, match="upstream is down"):
        await (await connect()).complete(Request(HELLO))


@on_every_api
async def test_a_reply_ends_at_its_last_event_though_the_connection_stays_open(server, connect, api):
    reply = event_stream(*events_of(api))
    reply.headers["Content-Length"] = len(reply.body) + 1
    server.queue(reply)
    completion = await (await connect(MODELS[api], reply_timeout_s=10_000)).complete(Request(HELLO))
    assert (completion.finish_reason, completion.usage.total) == ("tool_calls", 2090)
    assert not completion.usage.estimated


async def test_a_stream_cut_before_message_stop_is_paid_for_once_and_gets_its_end(server, connect):
    events = events_of("messages")
    server.queue(event_stream(*events[:-1]))
    completion = await (await connect(MODELS["messages"])).complete(passed("messages"))
    assert completion.original.content == event_stream(*events).body
    assert (completion.usage.total, completion.usage.estimated) == (2090, False)


@pytest.mark.parametrize("api", ["chat", "messages"])
async def test_a_count_from_before_the_reply_ended_is_not_exact(server, connect, api):
    events = events_of(api, Reply("word " * 2000))
    events[-2].pop("usage")
    if api == "chat":
        events[1]["usage"] = {"prompt_tokens": 90, "completion_tokens": 1}
    server.queue(event_stream(*events))
    backbone = await connect(MODELS[api])
    usage = (await backbone.complete(Request(HELLO))).usage
    assert (usage.input, usage.output, usage.estimated) == (90, 2001, True)
    assert not (await backbone.complete(Request(HELLO))).usage.estimated
    assert "stream" not in server.requests[1].body


@pytest.mark.parametrize(
    ("api", "changes"),
    [
        ("responses", {"status": "incomplete", "incomplete_details": {"reason": "a_new_reason"}}),
        ("responses", {"status": "incomplete"}),
        ("messages", {"stop_reason": "a_new_reason"}),
        ("chat", {"choices": [{"message": {"content": "Half"}, "finish_reason": "deadline_passed"}]}),
    ],
)
async def test_a_reply_that_ends_for_an_unknown_reason_is_cut_short(server, connect, api, changes):
    server.queue(event_stream(*events_of(api, Reply("Half"), **changes)))
    assert (await (await connect(MODELS[api])).complete(Request(HELLO))).finish_reason == "length"


async def test_a_chat_servers_own_word_for_the_end_is_an_end(server, connect):
    server.queue(Reply("Hi", finish_reason="eos_token"))
    assert (await (await connect()).complete(Request(HELLO))).finish_reason == "stop"


async def test_a_passed_stream_loses_only_the_usage_that_the_agent_did_not_ask_for(server, connect):
    events = events_of("chat")
    events[2]["choices"][0]["logprobs"] = {"content": []}
    server.queue(event_stream(*events))
    completion = await (await connect()).complete(passed("chat"))
    assert completion.original.content == event_stream(*events[:-2], events[-1]).body
    assert (completion.message["content"], completion.usage.total) == (TEXT, 2090)


async def test_a_call_written_as_text_is_passed_on_as_text(server, connect):
    text = '<tool_call>\n{"name": "bash", "arguments": {}}\n</tool_call>'
    server.queue(reply := event_stream(*events_of("chat", Reply(text))))
    tools = [{"type": "function", "function": {"name": "bash"}}]
    request = passed("chat", tools=tools, stream_options={"include_usage": True})
    completion = await (await connect()).complete(request)
    assert (completion.original.content, completion.message["content"]) == (reply.body, text)
    assert "--tool-protocol text" in completion.warning
