"""`agents check`: a real run of one small task, in which the simulated backbone stands in for the model."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rsitax_tui.agent.outside.catalog import NEEDS_KEY, summarize
from rsitax_tui.agent.outside.description import read_description
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.cli.messages import Check
from rsitax_tui.core.figures import counted
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.control import Halt
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.engine.worker.hosting import hosting
from rsitax_tui.engine.worker.process import run_loop
from rsitax_tui.journal.events import CallStarted
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.sandboxes.providers import usual_platform

_TASK = "Make an empty file named checked.txt."
_RULE = "Keep every answer short."
_SKILL = "tidy-ledgers"
_MOST_TURNS = 10

_ROUTE = """
[{route}]
summary = "made the file"
closing = "That is all for the {route} way."
turns = [{{analysis = "The {route} way will do.", plan = "Make it.", commands = ["touch checked.txt"]}}]
"""
_LESSON = 'lesson = {name = "none", title = "None", when = "never", advice = "Nothing new.", cues = ["new"]}'
_FILES = {
    "task/task.toml": "[metadata]\nportable = true\n[agent]\ntimeout_sec = 400\n"
    '[environment]\ndocker_image = "python:3.12-slim"\nworkdir = "/app"\nnetwork_mode = "no-network"\n',
    "task/instruction.md": _TASK,
    "task/simulation.toml": _LESSON + _ROUTE.format(route="careless") + _ROUTE.format(route="careful"),
    "task/tests/test.sh": "#!/bin/bash\n"
    '{ [ -f checked.txt ] && echo 1 || echo 0; } > "${LOGS_DIR:-/logs}/verifier/reward.txt"\n',
    # No agent looks here, so each gets these in the places that its description names.
    "state/.codex/AGENTS.md": _RULE,
    f"state/skills/{_SKILL}/SKILL.md": f"---\nname: {_SKILL}\ndescription: Unused.\n---\nSort.\n",
}


def agent_checks(spec: RunSpec) -> Iterator[Check]:
    """`spec` gives the agent and the sandbox. Raises InputError for a wrong description or no sandbox."""
    in_docker = spec.sandbox in ("auto", "docker")
    agent = (
        summarize(spec.agent, "docker", usual_platform())
        if in_docker
        else summarize(spec.agent, spec.sandbox)
    )
    yield Check("installed", not agent.problem, agent.problem or agent.found, essential=True)
    if agent.problem:
        return
    with tempfile.TemporaryDirectory(prefix="rsitax-check-") as scratch:
        folder = Path(scratch)
        for name, text in _FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        trial = {"stream": f"{folder}/task", "state": f"{folder}/state", "method": "fixed"}
        order = Start(
            spec=spec.model_copy(update=trial | {"max_turns": _MOST_TURNS}), out=folder / "run.rsitax"
        )
        halt = run_loop(_carry_out(order))
        if halt.status == "interrupted":
            raise KeyboardInterrupt
        if halt.status == "finished":
            yield from _findings(open_run(folder / "run.rsitax"))
            yield Check("a real model", None, f"None was called. {NEEDS_KEY}")
        else:
            reason = halt.reason.removeprefix("Task 'task': ").partition("\n`rsitax-tui")[0]
            yield Check("reaches the model", False, reason, essential=True)


async def _carry_out(order: Start) -> Halt:
    async with hosting(Job(runs=(order,)), attended=False) as hosted:
        (halt,) = (await hosted.run()).values()
        return halt


def _findings(run: Run) -> Iterator[Check]:
    (step,) = (step for step in run.spend.steps if step.outcome)
    assert step.outcome
    journal = Journal(run.path)
    calls = [seq for seq, _, event in journal.details(step.id) if isinstance(event, CallStarted)]
    requests = [journal.request(call) for call in calls]
    sent, described = json.dumps(requests), read_description(run.spec.agent)
    sizes = [count_messages(request["messages"], request.get("tools", ())) for request in requests]
    opening = next((size for size, each in zip(sizes, requests, strict=True) if each.get("tools")), sizes[0])
    made = f"{counted(len(calls), 'request')} from the {run.started.sandbox} sandbox"
    yield Check("reaches the model", True, f"{made}; the first turn sends about {opening:,} tokens")
    yield _either("reads the task", _TASK in sent, "It passed the task on.", "Put {task} in its command.")
    if step.outcome.solved:
        yield Check("runs a command", True, "It solved the task.")
    else:
        yield Check("runs a command", None, "The stand-in model found no tool that runs commands.")
    yield _either(
        "exits", step.outcome.ending == "completed", "By itself, with status 0.", step.outcome.detail
    )
    for key, words in (("instructions", _RULE), ("skills", _SKILL)):
        place = getattr(described, key)
        read = f"From {place}." if place else f"With the task, since it has no '{key}' key."
        yield _either(f"gets {key}", words in sent, read, f"It did not read {place}. Correct '{key}'.")


def _either(subject: str, works: bool, found: str, fix: str) -> Check:
    return Check(subject, works, found if works else fix, essential=True)
