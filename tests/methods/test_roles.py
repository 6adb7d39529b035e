import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.core.chat import ToolCall
from rsitax_tui.methods import Category, Stage
from rsitax_tui.methods.rrsi.analysis import AnalystReport
from rsitax_tui.methods.toolkit.forms import JsonForm, Text, json_objects, schema_of
from rsitax_tui.methods.toolkit.harnesses import only_the_harness
from rsitax_tui.methods.toolkit.roles import Role, calls_in, page_characters
from rsitax_tui.methods.toolkit.workspace import Workspace
from tests.methods.fakes import FakeLab, calls, edit, in_turn, says, submit

DONE = calls(submit(answer="done"))
FILES = {"harness.py": "a = 1\nb = 1\n", "traces/one.md": lambda: "Step 1\nIt FAILED here.\nStep 2"}


class Answer(JsonForm):
    """Submit."""

    answer: Text


async def play(*replies, lab=None, workspace=None, prompt="Work.", **limits):
    lab = lab or FakeLab()
    lab.replies.setdefault("role", in_turn(*replies))
    workspace = workspace or Workspace(FILES, page_characters=1000, check_write=only_the_harness)
    conversation = lab.conversation(Stage("role", Category.WRITE), lab.artifact("thing"))
    limits = {"turns": 10, "unusable_replies": 3} | limits
    role = Role(conversation, lambda cut: cut(prompt), Answer, workspace.tools(), **limits)
    return await role.run(lab), role, lab


async def result_of(call, **options):
    _, _, lab = await play(calls(call), DONE, **options)
    return lab.steps[-1].told


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (("list_files", {}), "harness.py\ntraces/one.md"),
        (("list_files", {"path": "./traces/"}), "traces/one.md"),
        (("list_files", {"path": None}), "harness.py\ntraces/one.md"),
        (("read_file", {"path": "/harness.py"}), "a = 1\nb = 1\n"),
        (("read_file", {"path": "harness.py", "offset": "6"}), "b = 1\n"),
        (("search_files", {"text": "failed"}), "traces/one.md @10: It FAILED here."),
        (("search_files", {"text": ".*"}), "No matches."),
        (edit("a = 1", "a = 2"), "Saved harness.py."),
    ],
)
async def test_file_tools(call, result):
    assert await result_of(call) == result


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("read_file", {"path": "../notes.txt"}), "there is no file"),
        (("read_file", {}), "path: Field required"),
        (("read_file", '{"path": "har'), "not a JSON object"),
        (("shell", {}), "no such tool"),
        (edit(" = 1", ""), "occurs 2 times"),
        (edit("c", ""), "occurs 0 times"),
        (edit("Step 1", "", path="traces/one.md"), "only harness.py"),
        (("write_file", {"path": "harness.py", "content": "x" * 500_001}), "at most 500,000"),
        (("write_file", {"path": "harness.py", "content": "\ud800"}), "broken Unicode"),
        (submit(answer=" "), "must not be blank"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
async def test_a_bad_call_is_explained_and_changes_nothing(call, cause):
    workspace = Workspace(FILES, page_characters=1000, check_write=only_the_harness)
    result = await result_of(call, workspace=workspace)
    assert "Error: " in result
    assert cause in result
    assert workspace.written == {}


async def test_a_read_only_workspace_offers_no_way_to_write():
    _, _, lab = await play(DONE, workspace=Workspace(FILES, page_characters=1000))
    offered = [tool["function"]["name"] for tool in lab.steps[0].tools]
    assert offered == ["list_files", "read_file", "search_files", "submit"]


async def test_a_long_file_comes_in_pages():
    result = await result_of(
        ("read_file", {"path": "f"}), workspace=Workspace({"f": "x" * 25}, page_characters=10)
    )
    assert result == "x" * 10 + "\n[15 more characters: read on with offset 10]"


async def test_file_changes_run_out():
    workspace = Workspace(FILES, page_characters=1000, check_write=only_the_harness, max_changes=1)
    await play(calls(edit("a", "c"), edit("b", "d")), DONE, workspace=workspace)
    assert workspace.written == {"harness.py": "c = 1\nb = 1\n"}


async def test_an_unusable_reply_costs_one_turn_and_three_in_a_row_end_the_role():
    look = calls(("list_files", {}))
    found, _, lab = await play("Hm.", "", look, "Hm.", calls(submit()), DONE)
    assert (found.answer, len(lab.steps)) == ("done", 6)
    found, role, lab = await play("Hm.", "", calls(submit()), DONE)
    assert (found, role.ending, len(lab.steps)) == (None, "gave 3 unusable replies in a row", 3)


async def test_a_role_is_warned_of_its_last_turn_and_then_stopped():
    found, role, lab = await play(calls(("list_files", {})), turns=4)
    assert (found, role.ending, len(lab.steps)) == (None, "used up its 4 turns", 4)
    assert "your last" in lab.steps[-1].told


async def test_a_submission_after_the_time_limit_does_not_count():
    found, role, _ = await play(
        calls(("list_files", {}), seconds=6), calls(submit(answer="x"), seconds=6), seconds=10
    )
    assert (found, role.ending) == (None, "ran out of time")


async def test_nothing_in_a_cut_off_reply_is_carried_out():
    found, _, lab = await play(calls(submit(answer="half"), cut_off=True), DONE)
    assert found.answer == "done"
    assert "cut off" in lab.steps[-1].told


async def test_reasoning_goes_back_unchanged():
    first = calls(("list_files", {}))
    first.message["reasoning_content"] = "plan A"
    _, _, lab = await play(first, DONE)
    assert lab.steps[-1].messages[1] == first.message


async def test_a_model_that_turns_out_to_have_no_tools_goes_on_in_text():
    lab = FakeLab()
    content = 'x = """\n```json\n{"tool": "list_files"}\n```\n"""'
    write = json.dumps({"tool": "write_file", "arguments": {"path": "harness.py", "content": content}})
    script = in_turn(
        f"I will write.\n```json\n{write}\n```", '{"name": "submit", "arguments": {"answer": 7}}'
    )

    def reply(step):
        lab.native_tools = False
        return "" if step.tools else script(step)

    lab.replies["role"] = reply
    workspace = Workspace(FILES, page_characters=1000, check_write=only_the_harness)
    found, _, _ = await play(lab=lab, workspace=workspace, turns=2)
    assert (found.answer, workspace.written) == ("7", {"harness.py": content})
    assert '"name": "edit_file"' in lab.steps[1].prompt
    assert lab.steps[2].told.startswith('<result tool="write_file">\nSaved')


@pytest.mark.parametrize("provider_context", [None, 3_000])
async def test_a_long_job_goes_on_in_a_small_context(provider_context):
    lab = FakeLab(context_tokens=8_192, output_tokens=2_048, provider_context=provider_context)
    workspace = Workspace({"f": "x" * 100_000}, page_characters=page_characters(60_000, lab))
    reads = [calls(("read_file", {"path": "f"}))] * 8
    found, _, _ = await play(
        *reads, DONE, lab=lab, workspace=workspace, prompt="Start " + "y" * 90_000 + " end"
    )
    assert found.answer == "done"
    assert lab.steps[-1].prompt.startswith("Start ")
    assert " end\n\n[Your oldest turns were dropped" in lab.steps[-1].prompt


async def test_a_role_that_can_never_fit_ends_without_a_call():
    found, role, lab = await play(DONE, lab=FakeLab(provider_context=10))
    assert (found, lab.steps) == (None, [])
    assert "context" in role.ending


def test_schemas_hold_no_references_and_lists_are_read_leniently():
    assert "$" not in json.dumps(schema_of(AnalystReport))
    finding = {"label": "a", "description": "b", "tasks": "task-1"}
    report = AnalystReport.read(
        {"failure_modes": json.dumps([finding]), "capability_gaps": "", "success_habits": finding}
    )
    assert report.failure_modes == report.success_habits
    assert (report.failure_modes[0].tasks, report.capability_gaps) == (["task-1"], [])


@given(st.text(st.characters(exclude_characters="{")), st.dictionaries(st.text(), st.text()))
def test_a_call_written_as_text_is_read_back_whatever_it_holds(prose, arguments):
    written = json.dumps({"tool": "t", "arguments": arguments}, ensure_ascii=False)
    assert calls_in(says(f"{prose}```json\n{written}\n```{prose}")) == [ToolCall("", "t", arguments)]


@given(st.lists(st.sampled_from(['{"', "}", '":', "[", '"tool"', '"arguments"', "1", ",", "\\", '"', "\n"])))
def test_any_text_gives_calls_or_none(pieces):
    assert all(isinstance(call.name, str) for call in calls_in(says("".join(pieces))))


@pytest.mark.parametrize("text", ['{"a":' * 200_000, '{"' * 500_000, '{"a": ' + "9" * 10_000 + "}"], ids=len)
def test_a_flood_of_broken_json_holds_no_object(text):
    assert list(json_objects(text)) == []
