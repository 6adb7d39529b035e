import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.agent.kira import capped, parse_text, parse_tool_calls
from rsitax_tui.agent.wire import Misbehaved, parse_line
from tests.support.scripted_services import calling


@pytest.mark.parametrize(
    ("commands", "typed"),
    [
        ([{"keystrokes": "C-c"}, {"keystrokes": "ls\n", "duration": 0.1}], [("C-c", 1), ("ls\n", 0.1)]),
        ('[{"keystrokes": "ls\\n"}]', [("ls\n", 1)]),
        ({"keystrokes": "ls\n", "duration": "5"}, [("ls\n", 5)]),
        (["ls", "pwd\n"], [("ls\n", 1), ("pwd\n", 1)]),
        ("ls", [("ls\n", 1)]),
        ([], [("", 1)]),
        (
            [{"keystrokes": "a", "duration": wait} for wait in (600, -1, None)],
            [("a", 60), ("a", 1), ("a", 1)],
        ),
        ([{"keystrokes": None}], []),
        (None, []),
    ],
)
def test_commands_as_models_write_them(commands, typed):
    actions = parse_tool_calls(calling("execute_commands", {"commands": commands}))
    assert (actions.commands, bool(actions.warnings)) == (typed, not typed)


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("First:\n```bash\nls\npwd\n```\nThen:\n```sh 30\nmake\n```", [("ls\npwd\n", 10), ("make\n", 30)]),
        ("```Bash\r\nls\r\n```\r\n", [("ls\n", 10)]),
        ("1. Run:\n   ```bash\n   if a; then\n     b\n   fi\n   ```", [("if a; then\n  b\nfi\n", 10)]),
        ("````bash\ncat <<E\n```\nE\n````", [("cat <<E\n```\nE\n", 10)]),
        ("```keys\nC-c\nEnter\n```", [("C-c", 1), ("Enter", 1)]),
        ("```bash 60\n```", [("", 60)]),
        ("```python\nprint(1)\n```\n```\nquoted output\n```", []),
        ("```bash\nrm -r /tmp/half", []),
    ],
)
def test_fenced_commands(text, typed):
    actions = parse_text(text)
    assert (actions.commands, bool(actions.warnings)) == (typed, not typed)


@pytest.mark.parametrize(
    ("text", "complete"),
    [
        ("Done.\n**TASK_COMPLETE**", True),
        ("```bash\nTASK_COMPLETE\n```", True),
        ("I will write TASK_COMPLETE later.", False),
        ("```bash\ncat <<E\nTASK_COMPLETE\nE\n```", False),
    ],
)
def test_completion_in_text(text, complete):
    assert parse_text(text).complete is complete


def test_an_image_in_text():
    assert parse_text("```image\n/a b.png\nWhat is it?\n```").image == ("/a b.png", "What is it?")


PIECES = st.sampled_from(
    ["```", "````", "bash", "keys", "image", "\n", "\r", " ", "TASK_COMPLETE", "1e999", "nan"]
)
PLAIN = st.text(st.characters(exclude_characters="`\r"), max_size=30)


@given(st.lists(PIECES | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_gives_an_action_or_a_warning(text):
    actions = parse_text(text)
    assert actions.commands or actions.image or actions.complete or actions.warnings
    assert all(0 <= duration <= 60 for _, duration in actions.commands)


@given(st.lists(st.tuples(PLAIN, PLAIN.map("echo {};".format)), max_size=4))
def test_fenced_scripts_are_typed_exactly_and_prose_never(parts):
    text = "".join(f"{prose}\n```bash\n{script}\n```\n" for prose, script in parts)
    assert [keys for keys, _ in parse_text(text).commands] == [f"{script}\n" for _, script in parts]


@given(st.text(max_size=60), st.integers(2, 60))
def test_capping_never_splits_a_character(text, limit):
    start, cut, rest = capped(text, limit).partition("\n[... ")
    end = rest.partition(" ...]\n")[2]
    assert text.startswith(start) and text.endswith(end)
    assert len((start + end).encode()) <= limit
    assert bool(cut) == (len(text.encode()) > limit)


KEYS = st.sampled_from(["role", "content", "tool_calls", "function", "type", "text", "images"])
VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(["user", "text", "function", "", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
MESSAGES = st.fixed_dictionaries(
    {"role": st.just("user")}, optional={"content": VALUES, "tool_calls": VALUES}
)
REQUESTS = st.fixed_dictionaries(
    {"op": st.just("complete") | VALUES, "keep": st.just(0) | VALUES, "purpose": st.just("agent")}
    | {"add": st.lists(MESSAGES | VALUES, max_size=2), "tools": st.lists(VALUES, max_size=1)}
)


@given(st.binary(max_size=40) | (REQUESTS | VALUES).map(lambda value: json.dumps(value).encode()))
def test_any_line_is_refused_or_is_a_request_that_can_be_stored(line):
    try:
        asked = parse_line(line)
    except Misbehaved:
        return
    json.dumps(asked.model_dump(), ensure_ascii=False, allow_nan=False).encode()
