"""What an update reads of a rollout."""

import asyncio
import re

import pytest

from rsitax_tui.backbones.simulated.roles import without_quotes
from rsitax_tui.engine.loop.trace import read_trace
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods.toolkit.prompts import excerpt
from tests.support.billing_server import BillingServer, Reply
from tests.support.model import completing, served, turn_of, typing, write_stream
from tests.support.runs import simulate

INSTRUCTION = "This is job-01. Make done.txt."
NOTE = "\n".join(f"Habit {number} is to be kept in mind." for number in range(60))
# It sends one growing message, with a remark of its own after each output.
REWRITING = """
class AgentHarness:
    def __init__(self, engine, task):
        self.engine, self.text = engine, task["instruction"]

    def run(self):
        for turn in range(40):
            self.engine.complete([{"role": "user", "content": self.text}], [])
            self.text += self.engine.send(f"seq {turn}000 {turn}009\\n", 60)["text"] + "\\nKeep going!\\n"
"""


async def trace_of(folder, answer, state=(), **spec):
    (folder / "state").mkdir()
    for name, text in dict(state).items():
        (folder / "state" / name).write_text(text)
    with BillingServer(answer) as server:
        options = served(server, write_stream(folder, 1), state=str(folder / "state"), **spec)
        path = await simulate(folder, **options)
    return read_trace(Journal(path), open_run(path).tasks[0].step.id, "It ended.", INSTRUCTION)


def wandering(request):
    heredoc = typing("cat <<END | rev\none\ntwo\nEND\n", reasoning="Mirror them.")
    replies = [heredoc, Reply("Hmm."), Reply("Hmm.")]
    return replies[turn_of(request) - 1] if turn_of(request) <= len(replies) else completing()


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RSITAX_HOME", str(folder / "home"))
        return asyncio.run(trace_of(folder, wandering, {"AGENTS.md": NOTE}, method="fixed"))


def test_it_holds_the_reasoning_and_all_that_the_harness_said(trace):
    assert trace.startswith("## Opening\nTools: execute_commands, task_complete, image_read\nHarness:\n| You")
    assert "Reasoning:\nMirror them.\n" in trace
    assert trace.count("| Warning: Your reply called no tool.") == 2
    assert "| - Is every requirement of the task met?" in trace
    assert trace.endswith("## End\nIt ended.")


def test_nothing_long_is_shown_twice(trace):
    assert [trace.count(text) for text in ("eno", "one\ntwo", "Habit 59", INSTRUCTION)] == [1, 1, 1, 0]
    assert "| New output:\n| [5 lines of terminal output]" in trace


def test_an_excerpt_gives_up_the_opening_before_any_step(trace):
    steps = trace[trace.index("\n\n## Step 1") :]
    short = excerpt(trace, len(steps), 300)
    assert short.endswith(steps) and "Habit 30" not in short
    assert len(short) < len(steps) + 400
    assert "Mirror them." in excerpt(trace, 400, 200)


def test_the_simulated_roles_do_not_read_a_quoted_note(trace):
    assert "Habit" not in without_quotes(trace) and "Mirror them." in without_quotes(trace)


@pytest.mark.bubblewrap
async def test_an_edited_harness_is_seen_at_work_in_a_trace_of_linear_size(tmp_path):
    state = {"harness.py": REWRITING}
    trace = await trace_of(tmp_path, lambda _: Reply("Fine."), state, method="meta-harness", freeze=True)
    steps = re.split(r"## Step \d+", trace)
    assert "| Keep going!" in steps[2] and "| Keep going!" in steps[3]
    assert trace.count("\n20005\n") == 1 and "| 20005" not in trace
    assert len(steps[39]) < len(steps[20]) + 50
