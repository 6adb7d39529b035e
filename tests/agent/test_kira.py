import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.agent.host import Answer, HarnessEnd, ToolsUnsupported
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.sandboxes.protocol import TerminalOutput
from tests.support.scripted_services import DONE, TASK, ScriptedServices, calling, saying, typing

COMPLETED = HarnessEnd("completed")
CUT = Answer(typing("rm half"), "length", 500)
PNG = b"\x89PNG\r\n\x1a\n...."


def printing(text, **state):
    return lambda keys: TerminalOutput(text, text, **{"idle": True} | state)


def assert_a_provider_would_take(messages):
    unanswered = []
    for before, message in zip([{}, *messages], messages, strict=False):
        assert message["content"] or message.get("tool_calls")
        if message["role"] == "tool":
            assert message["tool_call_id"] == unanswered.pop(0)
            continue
        assert not unanswered
        assert message["role"] != before.get("role")
        for call in message.get("tool_calls", []):
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            assert re.fullmatch(r"[\w-]{1,64}", call["function"]["name"], re.ASCII)
            unanswered.append(call["id"])


async def test_a_task_from_start_to_confirmed_finish():
    services = ScriptedServices([typing("ls\n", "pwd\n"), *DONE])
    assert await services.run(system="Be kind.") == COMPLETED
    assert services.typed == [("ls\n", 1), ("pwd\n", 1)]
    opening, output, confirmation = services.prompts
    assert TASK["instruction"] in opening and TASK["instruction"] in confirmation
    assert output == "New output:\nran ls\nran pwd\n"
    assert [message["role"] for message in services.turns[1]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "user",
    ]
    tools = [tool["function"]["name"] for tool in services.calls[0][2]]
    assert tools == ["execute_commands", "task_complete", "image_read"]


@pytest.mark.parametrize(("between", "checklists"), [(typing("ls\n"), 2), (saying("All is met."), 1)])
async def test_more_work_brings_the_checklist_again_and_mere_prose_does_not(between, checklists):
    services = ScriptedServices([DONE[0], between, *DONE])
    assert await services.run() == COMPLETED
    assert sum("Before this is graded" in prompt for prompt in services.prompts) == checklists
    assert len(services.turns) == 2 + checklists


@pytest.mark.parametrize(
    ("keystrokes", "hinted"),
    [
        (["ls"], True),
        (["ls\\n"], True),
        (["cat <<END\na\nEND"], True),
        (["ls", "pwd\n"], True),
        (["ls", "Enter"], False),
        (["ls", "\n"], False),
        (["ls\n"], False),
        (["C-c"], False),
        ([""], False),
    ],
)
async def test_a_line_that_was_typed_but_not_entered_gets_a_hint(keystrokes, hinted):
    def echoing(keys):
        return TerminalOutput({"Enter": "\n$ ", "C-c": "^C\n$ "}.get(keys, keys), "", idle=True)

    services = ScriptedServices([typing(*keystrokes), *DONE], terminal=echoing)
    await services.run()
    assert ("Enter was not pressed" in services.prompts[1]) == hinted


async def test_earlier_messages_are_the_same_objects_and_keep_their_reasoning():
    services = ScriptedServices([typing("ls\n", reasoning_content="plan A"), *DONE])
    await services.run()
    _, second, third = services.turns
    assert all(old is new for old, new in zip(second, third, strict=False))
    assert third[1]["reasoning_content"] == "plan A"


async def test_three_unusable_replies_in_a_row_end_the_rollout():
    broken = calling("execute_commands", '{"cmd": "ls')
    services = ScriptedServices([broken, saying(""), typing("ls\n"), broken, calling("fly"), saying("Hmm.")])
    assert await services.run() == HarnessEnd("gave_up", "3 replies in a row held nothing to act on.")
    assert "not a JSON object" in services.prompts[1]
    assert "called no tool" in services.prompts[2] and "the screen" not in services.prompts[2]
    assert "no tool named fly" in services.prompts[5]
    assert_a_provider_would_take(services.turns[-1])


async def test_a_cut_reply_is_discarded_and_asked_for_once_more():
    services = ScriptedServices([CUT, typing("ls\n"), CUT, CUT])
    assert await services.run() == HarnessEnd("gave_up", "Two replies in a row hit the output limit.")
    assert services.typed == [("ls\n", 1)]
    assert len(services.turns[1]) == 1
    assert "more briefly" in services.prompts[1]


async def test_long_output_keeps_its_first_and_last_15000_bytes():
    services = ScriptedServices([typing("cat\n"), *DONE], terminal=printing("a" * 40_000 + "€" * 20_000))
    await services.run()
    start, notice, end = services.prompts[1].removeprefix("New output:\n").split("\n")
    assert (start, notice, end) == ("a" * 14_988, "[... 70012 bytes left out ...]", "€" * 5000)


@pytest.mark.parametrize(
    ("terminal", "told"),
    [
        (printing("", idle=False), "still running"),
        (printing("exit\n", restarted=True), "The shell exited"),
        (printing(""), "The screen:\nthe screen"),
    ],
)
async def test_the_model_is_told_what_state_the_terminal_is_in(terminal, told):
    services = ScriptedServices([typing("x\n"), *DONE], terminal=terminal)
    await services.run()
    assert told in services.prompts[1]


async def test_a_turn_types_at_most_100_commands():
    services = ScriptedServices([typing(*["x\n"] * 2000), *DONE])
    assert await services.run() == COMPLETED
    assert len(services.typed) == 100
    assert "Only the first 100" in services.prompts[1]


@pytest.mark.parametrize(
    ("content", "told"),
    [(PNG, "Some words."), (None, "no such file"), (b"text", "not a PNG"), (PNG * 10**6, "larger than")],
    ids=["image", "missing", "text", "huge"],
)
async def test_an_image_is_read_in_its_own_call_and_replaces_the_commands(content, told):
    reply = calling("image_read", {"file_path": "/a.png", "image_read_instruction": "What?"})
    reply["tool_calls"] += typing("ls\n")["tool_calls"]
    services = ScriptedServices([reply, *DONE], files={"/a.png": content} if content else {})
    await services.run()
    assert told in services.prompts[1]
    assert not services.typed and "commands did not run" in services.prompts[1]
    assert services.purposes.count("image") == (content == PNG)
    assert "base64" not in json.dumps(services.turns)


async def test_a_model_that_turns_out_to_have_no_tools_writes_fenced_commands():
    replies = [ToolsUnsupported(), saying("Look:\n```bash\nls\n```"), *[saying("TASK_COMPLETE")] * 2]
    services = ScriptedServices(replies)
    assert await services.run() == COMPLETED
    assert [bool(tools) for _, _, tools in services.calls] == [True, False, False, False]
    assert "```bash" in services.prompts[1]
    assert "write TASK_COMPLETE" in services.prompts[3]
    assert services.typed == [("ls\n", 10)]


async def test_a_full_context_is_handed_over_in_three_calls():
    services = ScriptedServices([typing("a\n"), Answer(typing("b\n"), "stop", 190_000), *DONE])
    assert await services.run(system="Be kind.") == COMPLETED
    assert services.purposes == ["agent", "agent", "summary", "summary", "summary", "agent", "agent"]
    assert [len(messages) for _, messages, _ in services.calls[2:5]] == [8, 1, 10]
    resumed = services.turns[2]
    assert [message["role"] for message in resumed] == ["system", "user", "assistant", "user"]
    assert resumed[0] == services.turns[0][0]
    assert resumed[1]["content"].startswith(services.prompts[0]) and "Their summary" in resumed[1]["content"]
    assert "Some words." in resumed[-1]["content"] and "ran b" in resumed[-1]["content"]


async def test_the_handover_keeps_all_that_signed_reasoning_is_bound_to():
    signed = {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "s1"}]}
    replies = [typing("a\n", **signed), Answer(typing("b\n"), "stop", 190_000), *DONE]
    services = ScriptedServices(replies, aside=lambda tools: saying("Words.") | signed)
    await services.run(system="Be kind.")
    (_, turn, tools), (_, summary, summary_tools), _, (_, answers, answer_tools) = services.calls[1:5]
    assert summary_tools == answer_tools == tools
    assert summary[: len(turn)] == turn and answers[: len(summary)] == summary
    assert answers[len(summary)]["thinking_blocks"] == signed["thinking_blocks"]
    assert "thinking_blocks" not in json.dumps(services.turns[2])


async def test_a_model_that_calls_a_tool_in_place_of_summarising_is_asked_again_without_tools():
    replies = [Answer(typing("b\n"), "stop", 190_000), *DONE]
    services = ScriptedServices(replies, aside=lambda tools: typing("ls\n") if tools else saying("Words."))
    await services.run()
    assert services.prompts[1].startswith("The answers:\nWords.")
    assert services.typed == [("b\n", 1)]


async def test_no_summary_is_paid_for_when_no_turn_is_left():
    services = ScriptedServices([Answer(DONE[0], "stop", 190_000), DONE[0]])
    await services.run(max_turns=1)
    assert "summary" not in services.purposes


async def test_a_failed_summary_starts_over_from_the_task_and_the_screen():
    services = ScriptedServices([Answer(typing("b\n"), "stop", 190_000), *DONE], aside="")
    assert await services.run() == COMPLETED
    assert services.purposes == ["agent", "summary", "agent", "agent"]
    (restart,) = services.turns[1]
    assert TASK["instruction"] in restart["content"] and restart["content"].endswith("the screen")


@pytest.mark.parametrize(
    ("told", "overflows"), [({}, 1), ({"context_tokens": 8192, "output_tokens": 2048}, 0)]
)
async def test_a_small_context_overflows_at_most_once(told, overflows):
    services = ScriptedServices([*[typing("x\n")] * 40, *DONE], window=6144, terminal=printing("word " * 300))
    assert await services.run(**told) == COMPLETED
    assert sum(count_messages(messages, tools) > 6144 for _, messages, tools in services.calls) == overflows
    assert services.purposes.count("summary") in (6, 9, 12)


async def test_a_task_that_can_never_fit_is_given_up():
    services = ScriptedServices(window=10)
    assert await services.run() == HarnessEnd("gave_up", "The task does not fit the model's context.")


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from(["", "ls\n", "[", "\ud800\x00"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["commands", "keystrokes", "duration", "file_path"]), inner)
    ),
    max_leaves=6,
)
FUNCTIONS = st.fixed_dictionaries(
    {},
    optional={
        "name": st.sampled_from(["execute_commands", "task_complete", "image_read", "a.b c", "", None]),
        "arguments": VALUES.map(json.dumps) | st.sampled_from(["", "{", None, "[" * 10_000]),
    },
)
CALLS = st.fixed_dictionaries({}, optional={"id": st.sampled_from(["c", "", None]), "function": FUNCTIONS})
REPLIES = st.fixed_dictionaries(
    {},
    optional={
        "content": st.none() | st.text("`bash\n ", max_size=20),
        "tool_calls": st.lists(CALLS, max_size=3),
    },
)


@settings(max_examples=30)
@given(st.lists(REPLIES, min_size=3, max_size=8), st.booleans())
async def test_no_reply_crashes_the_agent_or_spoils_its_history(replies, native):
    services = ScriptedServices([*replies, *[saying("")] * 3])
    assert (await services.run(native_tools=native)).how != "crashed"
    assert_a_provider_would_take(services.turns[-1])
