import json

import pytest

from rsitax_tui.agent.kira import TOOLS
from rsitax_tui.backbones.protocol import PartialReply, ProviderError, Request
from rsitax_tui.backbones.tokens import count_text
from rsitax_tui.core.chat import Usage, text_of, tool_calls_of
from tests.support.billing_server import Raw, Reply, event_stream

HELLO = [{"role": "user", "content": "Hello"}]
MODELS = ["openai/my-local", "openai/responses/gpt-6-luna", "anthropic/claude-haiku-5-5"]
TEXT = "A line, \u2028 a € sign\r\nand data: [DONE] in it. " * 20
END = {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def call(arguments, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize("model", MODELS)
async def test_a_streamed_reply_equals_a_whole_one(server, connect, model):
    calls = [("image_read", {"file_path": TEXT}), ("task_complete", {})]
    server.answer = lambda request: Reply(TEXT, calls, reasoning="Hmm. " * 9, input=900, cache_written=100)
    server.reshape = lambda request, body: body.update(json.loads(unnamed(json.dumps(body), body["id"])))
    partial, completions = PartialReply(), []
    for stream in (False, True):
        backbone = await connect("mine", backbones={"mine": {"model": model, "stream": stream}})
        completions.append(await backbone.complete(Request(HELLO, TOOLS, partial=partial)))
        assert "".join(partial.text) == TEXT * stream
    assert completions[0] == completions[1]
    assert (text_of(completions[1].message), completions[1].usage.total * 2) == (TEXT, server.billed())


def unnamed(text, reply_id):
    """Ids follow from the request, which differs in asking for a stream."""
    return text.replace(reply_id[-12:], "same")


@pytest.mark.parametrize("model", MODELS)
async def test_a_broken_stream_is_lost_and_what_arrived_is_estimated(server, connect, model):
    server.queue(Reply(TEXT * 3, fault="half", input=900))
    partial = PartialReply()
    with pytest.raises(ProviderError) as caught:
        await (await connect(model)).complete(Request(HELLO, partial=partial))
    billed = caught.value.billed
    assert (caught.value.fault, billed.estimated) == ("lost", True)
    assert billed.output == count_text(partial.joined()) > 50
    # Anthropic reports the input first, so that much is its own figure.
    assert (billed.input == 900) == ("anthropic" in model)


@pytest.mark.parametrize(
    "pieces",
    [
        [
            call('{"n":', "a", index=0, id="x"),
            call('{"n":', "b", index=1, id="y"),
            call("1}", index=0),
            call("2}", index=1),
        ],
        [call('{"n":1}', "a", index=0, id="x"), call('{"n":2}', "b", index=0, id="y")],
        [call('{"n":', "a"), call("1}"), call({"n": 2}, "b")],
        [
            call('{"n":', "a", index=0, id="x"),
            call("1}", "a", index=0, id="x"),
            call('{"n":2}', "b", index=1),
        ],
        [call('{"n":', "a", index=0, id="x"), call("1}", "", index=0, id="z"), call('{"n":2}', "b", index=1)],
    ],
    ids=["interleaved", "always index 0", "no index or id", "name repeated", "a new id each time"],
)
async def test_calls_are_told_apart_however_a_server_numbers_them(server, connect, pieces):
    server.queue(event_stream(*pieces, END))
    calls = tool_calls_of((await (await connect()).complete(Request(HELLO))).message)
    assert [(call.name, call.arguments) for call in calls] == [("a", {"n": 1}), ("b", {"n": 2})]


async def test_running_totals_are_not_added_and_repeats_are_no_error(server, connect):
    pieces = [
        delta(content="a") | {"usage": {"prompt_tokens": 9, "completion_tokens": n}} for n in range(1, 201)
    ]
    server.queue(
        event_stream(*pieces, {"choices": [{"finish_reason": "stop"}], "usage": {"completion_tokens": 0}})
    )
    completion = await (await connect()).complete(Request(HELLO))
    assert (text_of(completion.message), completion.usage) == ("a" * 200, Usage(input=9, output=200))


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        ({"error": {"code": 502, "message": "Gone"}, "choices": [{"finish_reason": "error"}]}, "unavailable"),
        ({"type": "error", "error": {"type": "rate_limit_error", "message": "Wait"}}, "rate_limit"),
        (
            'error: {"code": 400, "message": "the request exceeds the available context size"}',
            "context_overflow",
        ),
        ("data: [DONE]", "lost"),
        (f'data: {{"choi\n\ndata: {json.dumps(END)}', "lost"),
    ],
)
async def test_a_stream_that_fails_midway_is_no_reply(server, connect, last, fault):
    server.queue(event_stream(delta(content="Half"), last))
    with pytest.raises(ProviderError) as caught:
        await (await connect()).complete(Request(HELLO))
    assert (caught.value.fault, caught.value.costs) == (fault, True)


async def test_gemini_streams_at_another_address(server, connect):
    def parts(*parts, **candidate):
        return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **candidate}]}

    usage = {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 4, "totalTokenCount": 15}
    signed = {"functionCall": {"name": "task_complete", "args": {}}, "thoughtSignature": "c2lnbmVk"}
    pieces = [parts({"text": "Hmm", "thought": True}), parts({"text": "H"}), parts({"text": "i"})]
    reply = event_stream(*pieces, parts(signed, finishReason="STOP") | {"usageMetadata": usage})
    server.queue(reply, reply)
    backbone = await connect("gemini/gemini-3-flash-preview")
    completion = await backbone.complete(Request(HELLO, TOOLS))
    assert server.requests[0].path.endswith(":streamGenerateContent?alt=sse")
    assert (completion.message["reasoning_content"], completion.message["content"]) == ("Hmm", "Hi")
    assert completion.usage == Usage(input=9, output=6, reasoning=4)
    result = {
        "role": "tool",
        "tool_call_id": completion.message["tool_calls"][0]["id"],
        "content": "Received.",
    }
    await backbone.complete(Request([*HELLO, completion.message, result], TOOLS))
    assert "c2lnbmVk" in json.dumps(server.requests[1].body["contents"][1])


async def test_a_server_that_streams_no_usage_is_asked_for_whole_replies(server, connect):
    server.queue(Reply("Hi", fault="no_usage"))
    backbone = await connect()
    usages = [(await backbone.complete(Request(HELLO))).usage for _ in range(2)]
    assert [request.body.get("stream") for request in server.requests] == [True, None]
    assert (usages[0], usages[1].total) == (None, server.requests[1].tokens)


CALLED = {"id": "c1", "type": "function", "function": {"name": "task_complete", "arguments": "{}"}}
HISTORY = [
    *HELLO,
    {"role": "assistant", "content": None, "tool_calls": [CALLED], "reasoning_content": "Hmm"},
    {"role": "tool", "tool_call_id": "c1", "content": "Received."},
    {"role": "user", "content": "Go on"},
]


@pytest.mark.parametrize(
    ("words", "offends"),
    [
        ("Unexpected role 'user' after role 'tool'", lambda request: request.messages[-2]["role"] == "tool"),
        ("Unrecognized request argument: stream_options", lambda request: "stream_options" in request.body),
        ("Cannot use tools with stream", lambda request: request.body.get("stream")),
        (
            "Your organization must be verified to stream this model.",
            lambda request: request.body.get("stream"),
        ),
        ("'messages.1': property 'reasoning_content' is unsupported", lambda request: "Hmm" in request.text),
    ],
)
async def test_a_request_is_adjusted_once_to_what_its_server_rejects(server, connect, words, offends):
    rejection = Raw(400, {"error": {"message": words}})
    server.answer = lambda request: rejection if offends(request) else Reply("Hi")
    backbone = await connect()

    async def outcome():
        try:
            return (await backbone.complete(Request(HISTORY, TOOLS))).finish_reason
        except ProviderError as error:
            return error.fault

    assert [await outcome() for _ in range(3)] == ["adjusted", "stop", "stop"]
    server.answer = lambda request: rejection
    assert await outcome() == "bad_request"


async def test_reasoning_goes_back_in_the_field_in_which_it_came(server, connect):
    server.queue(event_stream(delta(reasoning="Hmm"), delta(content="Hi"), END))
    backbone = await connect("hosted_vllm/a")
    message = (await backbone.complete(Request(HELLO))).message
    await backbone.complete(Request([*HELLO, message, *HELLO]))
    assert server.requests[1].messages[1] == {"role": "assistant", "content": "Hi", "reasoning": "Hmm"}


async def test_claude_is_asked_to_cache_a_conversation_but_not_a_single_question(server, connect):
    backbone = await connect("anthropic/claude-haiku-5-5")
    for role in ("agent", "note_update"):
        await backbone.complete(Request(HELLO, role=role))
    assert ["cache_control" in request.text for request in server.requests] == [True, False]
