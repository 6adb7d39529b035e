import json

import pytest

from rsitax_tui.core.chat import Usage
from rsitax_tui.journal import events
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.alignment import align, moves_of, parting
from tests.support.journals import RunFile


def moves(path, turns):
    """A turn is a command that was typed, or the reply of an agent that runs its own tools."""
    with RunFile(path, (1,), window=0) as file:
        step, put = file.start_task(), file.writer.put_text
        for number, turn in enumerate(turns):
            reply = {"content": f"{path.name} thinks {number}"} if isinstance(turn, str) else dict(turn)
            call = file.send(step, 10, purpose=reply.pop("purpose", "agent"))
            stored = None if reply.get("lost") else file.writer.put_json({"role": "assistant", **reply})
            file.say(events.CallEnded(step=step, call=call, usage=Usage(input=10), reply=stored))
            if isinstance(turn, str) and turn:
                file.say(events.TerminalUsed(step=step, keystrokes=put(f"{turn}\n"), output=put(path.name)))
        file.end(step, events.Spend(), solved=True)
    return moves_of(Journal(path), file.run.task(1).step)


def tool(name, **arguments):
    return {"tool_calls": [{"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}]}


def aligned(tmp_path, left, right):
    rows = align(moves(tmp_path / "left", left), moves(tmp_path / "right", right))
    drawn = [" ="[row.same].join(str(move.number) if move else "-" for move in row.moves) for row in rows]
    return drawn, parting(rows)


@pytest.mark.parametrize(
    ("left", "right", "rows", "parts_at"),
    [
        (["ls", "cat a", ""], ["ls", "cat  a", ""], ["1=1", "2=2", "3=3"], None),
        (["ls", "rm a", "make"], ["ls", "rm b", "make"], ["1=1", "2 2", "3=3"], 1),
        (["ls", "make"], ["ls", "cat README", "pwd", "make"], ["1=1", "- 2", "- 3", "2=4"], 1),
        (["ls"], ["ls", "ls"], ["1=1", "- 2"], 1),
        (["ls", "a", "ls", "b", "c"], ["ls", "b", "c"], ["1=1", "2 -", "3 -", "4=2", "5=3"], 1),
        ([], ["ls"], ["- 1"], 0),
        ([], [], [], None),
    ],
)
def test_turns_are_aligned_by_their_commands_and_not_by_their_words(tmp_path, left, right, rows, parts_at):
    assert aligned(tmp_path, left, right) == (rows, parts_at)


def test_a_lost_reply_and_a_side_call_are_no_turns(tmp_path):
    noisy = [{"lost": True}, "ls", {"purpose": "side", **tool("Bash", command="id")}, "make"]
    assert aligned(tmp_path, noisy, ["ls", "make"]) == (["1=1", "2=2"], None)


def test_an_outside_agent_is_aligned_by_its_tool_calls(tmp_path):
    left = [tool("Bash", command="ls", description="Look"), tool("Read", file_path="a"), {"content": "Done."}]
    right = [tool("Bash", command="ls", description="List"), tool("Read", file_path="b"), {"content": "Ok."}]
    assert aligned(tmp_path, left, right) == (["1=1", "2 2", "3=3"], 1)


def test_an_agent_without_tools_is_aligned_by_its_replies(tmp_path):
    left, right = ([{"content": "```\nls\n```"}, {"content": last}] for last in ("rm a", "rm b"))
    assert aligned(tmp_path, left, right) == (["1=1", "2 2"], 1)
