"""What is stored and shown of an outside agent's work."""

import asyncio
import json

import pytest

from rsitax_tui.backbones.tokens import count_messages, count_text
from rsitax_tui.engine.loop.trace import read_short_trace, read_trace
from rsitax_tui.journal.events import CallStarted
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import read_turns
from rsitax_tui.ledger.carrying import fixed_prompt_tokens
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.atif import trajectory
from tests.engine.test_providers import events
from tests.support.billing_server import Reply
from tests.support.metered import PATHS, SYSTEM, Conversation, bash, metered, played_by
from tests.support.model import turn_of
from tests.support.runs import report, start
from tests.support.screens import using

CODEX_HEADING = "Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\n"


def delegating(request):
    if not request.tools:
        return Reply("A title.")
    task = request.messages[1]["content"]
    who = task.removesuffix(".") if task.startswith("Helper") else "main"
    return bash(f"look {who} {turn}", f"I am {who}.") if (turn := turn_of(request)) <= 2 else Reply("Done.")


async def with_helpers(client):
    """Two sub-agents take turns about, while the agent waits for its first result."""
    main = Conversation(client, "messages")
    main.run = lambda command: f"{CODEX_HEADING * ('2' in command)}output of {command}"
    await main.turn()
    await Conversation(client, "messages", task="Name it.", tools=[]).turn()
    marked = Conversation(client, "messages", task="Helper A.", headers={"x-claude-code-agent-id": "a"})
    tools = [*main.body["tools"], {"name": "read", "input_schema": {}}]
    unmarked = Conversation(client, "messages", task="Helper B.", system="You help.", tools=tools)
    for _ in range(3):
        await marked.turn()
        await unmarked.turn()
    await main.finish()


@pytest.fixture
async def delegated(tmp_path, server):
    server.answer = delegating
    path, halt = await metered(tmp_path, server, with_helpers)
    assert halt.status == "finished", halt.reason
    run = open_run(path)
    return Journal(path), run, run.spend.steps[0]


async def test_turns_sub_agents_and_side_calls_are_told_apart(delegated):
    journal, _, step = delegated
    turns = read_turns(journal, step.id)
    assert [turn.aside for turn in turns] == ["", "side call", *["sub-agent 1", "sub-agent 2"] * 3, "", ""]
    assert step.turns == 3
    results = [[command.output for command in turn.commands] for turn in turns[:4]]
    assert results == [
        ["output of look main 1"],
        [],
        ["output of look Helper A 1"],
        ["output of look Helper B 1"],
    ]

    trace = read_trace(journal, step.id, "It ended.")
    assert trace.startswith(
        "## Step 1\nI am main.\nCalled bash\ncommand: look main 1\nResult:\noutput of look"
    )
    assert trace.index("look Helper A 2") < trace.index("(sub-agent 2)")
    assert SYSTEM[:20] not in trace and "A title" not in trace
    assert read_short_trace(journal, step.id, "").startswith("$ look main 1\noutput of look main 1\n$ ")


async def test_atif_holds_each_sub_agent_as_a_trajectory(delegated):
    journal, run, step = delegated
    whole = trajectory(journal, run, step)
    helpers = whole["subagent_trajectories"]
    first = next(fields for fields in whole["steps"] if fields["source"] == "agent")
    result, *references = first["observation"]["results"]
    assert result == {
        "source_call_id": first["tool_calls"][0]["tool_call_id"],
        "content": "output of look main 1",
    }
    assert [r["subagent_trajectory_ref"] for r in references] == [
        [{"trajectory_id": helper["trajectory_id"]}] for helper in helpers
    ]
    assert [fields["source"] for fields in helpers[1]["steps"]] == ["system", "user", *["agent"] * 3]
    assert len(helpers[1]["agent"]["tool_definitions"]) == 2
    metrics = [
        fields["metrics"] for part in (whole, *helpers) for fields in part["steps"] if "metrics" in fields
    ]
    assert sum(each["prompt_tokens"] for each in metrics) == whole["final_metrics"]["total_prompt_tokens"]


async def test_the_transcript_and_the_request_show_the_fixed_prompt(delegated):
    async with using(runs=[delegated[0].path], size=(140, 70)) as user:
        await user.sees("Finished")
        await user.press("2", "enter")
        await user.sees(
            "aside  sub-agent 2", "run    look Helper B 1", "output of look main 1", "of its input"
        )
        await user.sees("exited with code 2", "output of look main 2")
        assert "Chunk ID" not in user.text
        await user.press("v")
        await user.sees("own prompt and tools", "of this request")


@pytest.mark.parametrize("api", PATHS)
async def test_each_message_is_stored_once_and_every_request_can_be_rebuilt(tmp_path, server, api):
    server.answer = lambda request: bash(f"echo {turn_of(request)}", reasoning="Hm.")

    async def agent(client):
        talks = [
            Conversation(client, api, task=n, headers=h)
            for n, h in (("a", {}), ("b", {"x-openai-subagent": "1"}))
        ]
        for _ in range(6):
            await asyncio.gather(*(talk.turn() for talk in talks))

    path, _ = await metered(tmp_path, server, agent)
    assert [len(call.add) for call in events(path, CallStarted)] == [2] * 12
    journal = Journal(path)
    calls = [entry.seq for entry in journal.entries() if isinstance(entry.event, CallStarted)]
    requests = [journal.request(call) for call in calls]
    assert [call.estimate for call in events(path, CallStarted)] == [
        count_messages(request["messages"], request["tools"]) for request in requests
    ]
    stored = sorted(
        [message["content"] or "" for message in journal.request(call)["messages"]] for call in calls
    )
    assert stored == sorted([message.get("content") or "" for message in r.messages] for r in server.requests)


async def test_the_fixed_prompt_leaves_out_the_task(tmp_path, server):
    server.answer = lambda request: Reply("Done.", input=count_messages(request.messages, request.tools))
    system = {"system": "Follow the rules of the house. " * 300}
    path, _ = await metered(
        tmp_path, server, lambda client: Conversation(client, "messages", **system).finish()
    )
    (request,), step = server.requests, open_run(path).spend.steps[0]
    task = count_text(request.messages[-1]["content"])
    assert fixed_prompt_tokens(Journal(path), step) == pytest.approx(request.input - task, abs=task / 2)


@pytest.mark.slow
async def test_the_simulated_backbone_works_through_an_agents_shell_tool(tmp_path):
    async def agent(client):
        talk = Conversation(client, "responses")
        while await talk.turn():
            command = json.loads(talk.reply["output"][-1]["arguments"])["command"]
            await client.services.task_sandbox.terminal.send(f"({command}\n)\n", 60)

    with played_by(agent):
        path, halt = await start(tmp_path, method="static", limit=2, sandbox="host")
    own, _ = await start(tmp_path, method="static", limit=2, sandbox="host")
    assert (halt.status, report(path)["simulated"]) == ("finished", True)
    assert [task["solved"] for task in report(path)["tasks"]] == [
        task["solved"] for task in report(own)["tasks"]
    ]
    assert report(path)["solved"]
