"""Replies as servers really send them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.agent.kira import TOOLS
from rsitax_tui.backbones.apis import APIS, format_at
from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.backbones.replies import MAX_CHARACTERS, normalised
from rsitax_tui.backbones.text_calls import calls_in_text
from rsitax_tui.core.chat import Usage, reasoning_of, text_of, tool_calls_of
from tests.support.billing_server import Raw, Reply

HELLO = [{"role": "user", "content": "Hello"}]
MUSING = "I could run\n```bash\nrm README\n```"
LS = {"plan": "Look", "commands": [{"keystrokes": "ls\n"}]}
LS_JSON, COMMANDS = json.dumps(LS), json.dumps(LS["commands"])
CALL = json.dumps({"name": "execute_commands", "arguments": LS})


def read(tools=TOOLS, **message):
    return normalised(message, Request(HELLO, tools))[0]


@pytest.mark.parametrize(
    "message",
    [
        {"content": f"{MUSING}\n</think>\n\nHi"},
        {"content": f"{MUSING}</think>Hi"},
        {"content": f"\n<think>\n{MUSING}\n</think>\nHi"},
        {"content": f"[THINK]{MUSING}[/THINK]Hi"},
        {"content": f"<|channel|>analysis<|message|>{MUSING}<|channel|>final<|message|>Hi"},
        {"content": "Hi", "reasoning": MUSING},
        {"content": "Hi", "reasoning": MUSING, "reasoning_content": MUSING},
        {"content": "</think>Hi", "reasoning_content": MUSING},
        {"content": "Hi", "thinking": MUSING},
        {"content": [{"type": "thinking", "thinking": [{"text": MUSING}]}, {"text": "H"}, {"text": "i"}]},
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(message):
    assert (text_of(read(**message)), reasoning_of(read(**message))) == ("Hi", MUSING)


def test_reasoning_that_never_ends_is_no_answer_and_calls_nothing():
    message = read(content=f"<think>{MUSING}<tool_call>{CALL}</tool_call>")
    assert (text_of(message), tool_calls_of(message)) == ("", [])


@pytest.mark.parametrize(
    "text",
    [
        "Strip the `</think>` tag.",
        "```bash\nsed 's#</think>##' log\n```",
        "Write this:\n<think>\nHmm\n</think>\nand stop.",
        '<tool_call>{"name": "another_tool", "arguments": {}}</tool_call>',
        '{"name": "Ada"}',
    ],
)
def test_an_answer_that_only_speaks_of_tags_is_left_whole(text):
    assert read(content=text) == {"role": "assistant", "content": text}


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>{CALL}",
        f"[TOOL_REQUEST]{CALL}[END_TOOL_REQUEST]",
        f"[TOOL_CALLS][{CALL}]",
        f"[TOOL_CALLS]execute_commands[ARGS]{LS_JSON}",
        f"<|python_tag|>{CALL.replace('arguments', 'parameters')}",
        f"<function=execute_commands>{LS_JSON}</function>",
        "<tool_call>\n<function=execute_commands>\n<parameter=plan>\nLook\n</parameter>\n"
        f"<parameter=commands>\n{COMMANDS}\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>execute_commands\n<arg_key>plan</arg_key>\n<arg_value>Look</arg_value>\n"
        f"<arg_key>commands</arg_key>\n<arg_value>{COMMANDS}</arg_value>\n</tool_call>",
        '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="execute_commands">\n'
        '<｜DSML｜parameter name="plan" string="true">Look</｜DSML｜parameter>\n'
        f'<｜DSML｜parameter name="commands" string="false">{COMMANDS}</｜DSML｜parameter>',
    ],
)
def test_calls_written_as_text_are_read_when_tools_were_offered(text):
    message = read(content=f"First.\n{text}\n{text}")
    calls = tool_calls_of(message)
    assert [(call.name, call.arguments) for call in calls] == [("execute_commands", LS)] * 2
    assert (text_of(message), len({call.id for call in calls})) == ("First.", 2)
    assert read([], content=text) == {"role": "assistant", "content": text}


@pytest.mark.parametrize(
    "message",
    [
        {"content": CALL},
        {"content": f"```json\n{CALL}\n```"},
        {"function_call": {"name": "execute_commands", "arguments": LS_JSON}},
        {"tool_calls": [{"function": {"name": "execute_commands<|channel|>commentary", "arguments": LS}}]},
        {
            "tool_calls": [
                {"function": {"name": "functions.execute_commands:0", "arguments": json.dumps(LS_JSON)}}
            ]
        },
        {"tool_calls": [{"id": "", "name": " Execute_Commands\n", "arguments": LS_JSON}]},
    ],
)
def test_a_call_in_any_shape_gets_its_name_its_arguments_and_an_id(message):
    (call,) = tool_calls_of(read(**message))
    assert (call.name, call.arguments, len(call.id)) == ("execute_commands", LS, 9)


KEYS = "content reasoning tool_calls function name arguments id type text thinking choices message usage cost"
KEYS += " prompt_tokens completion_tokens total_tokens finish_reason output refusal provider_specific_fields"
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "<think>", CALL]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), ANY_JSON, max_size=4))
def test_any_json_gives_a_sound_message_and_sound_counts(body):
    message = read(**body)
    assert isinstance(message["content"], str) or message["tool_calls"]
    for api in (*APIS.values(), *map(format_at, (":generateContent", "/api/chat", "/any/other"))):
        assert api.ending_of(body)[1] in ("stop", "length", "content_filter", "unavailable", "garbled")
        assert api.charges_in({"usage": body}).searches >= 0
        usage = api.usage_in({"usage": body}, lambda: Usage(input=5, output=5))
        assert usage is None or (usage.cached <= usage.input and usage.reasoning <= usage.output)


def test_llama_cpps_timings_stand_in_for_missing_usage():
    timings = {"prompt_n": 10, "cache_n": 90, "predicted_n": 7}
    assert APIS["chat"].usage_in({"timings": timings}, Usage) == Usage(input=100, cached=90, output=7)


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        *((Reply("Half", finish_reason=word), "unavailable") for word in ("error", "abort", "aborted")),
        (Reply(None, finish_reason="insufficient_system_resource"), "unavailable"),
        (Reply("", output=0), "unavailable"),
        (Reply(None, finish_reason="tool_calls"), "garbled"),
        (Reply(None, finish_reason="MALFORMED_FUNCTION_CALL"), "garbled"),
    ],
)
async def test_a_reply_that_failed_is_a_fault_and_is_still_billed(server, connect, reply, fault):
    server.queue(reply)
    with pytest.raises(ProviderError) as caught:
        await (await connect()).complete(Request(HELLO, TOOLS))
    assert (caught.value.fault, caught.value.billed.total) == (fault, server.billed())


async def test_a_refusal_among_the_parts_of_a_response_is_named(server, connect):
    part = {"type": "refusal", "refusal": "No."}
    item = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}
    usage = {"input_tokens": 9, "output_tokens": 2, "total_tokens": 11}
    server.queue(
        Raw(200, {"id": "r", "created_at": 1, "status": "completed", "output": [item], "usage": usage})
    )
    completion = await (await connect("gpt-6-luna")).complete(Request(HELLO))
    assert (completion.finish_reason, completion.usage.total) == ("content_filter", 11)


async def test_openrouters_real_cause_is_shown(server, connect):
    error = {"code": 400, "message": "Provider returned error", "metadata": {"raw": "top_k is out of range"}}
    server.queue(Raw(400, {"error": error}))
    with pytest.raises(ProviderError, match="top_k is out of range"):
        await (await connect("openrouter/a/b")).complete(Request(HELLO))


async def test_openais_400_for_the_output_limit_is_a_cut_reply(server, connect):
    said = "Could not finish the message because max_tokens or model output limit was reached."
    server.queue(Raw(400, {"error": {"message": said}}))
    assert (await (await connect()).complete(Request(HELLO))).finish_reason == "length"


@pytest.mark.parametrize("mebibytes", [9, pytest.param(70, marks=pytest.mark.slow)])
async def test_a_huge_reply_is_cut_and_keeps_its_usage(server, connect, mebibytes):
    server.queue(Reply("x" * mebibytes * 2**20))
    completion = await (await connect()).complete(Request(HELLO))
    assert (completion.finish_reason, len(completion.message["content"])) == ("length", MAX_CHARACTERS)
    assert completion.usage.total == server.billed()


def test_a_call_in_a_json_block_counts_only_where_calls_were_asked_for_as_text():
    text = 'Like this:\n\n```json\n{"name": "write", "arguments": {"path": "a"}}\n```\n\nThat makes it.'
    call = {"name": "write", "arguments": {"path": "a"}}
    assert calls_in_text(text, {"write": set()}, asked=True) == ("Like this:", [call])
    assert calls_in_text(text, {"write": set()}) == (text, [])
