"""Tasks and models for testing the engine against a server that keeps its own bill."""

import asyncio
import re
import zlib
from functools import cache

from rsitax_tui.backbones.protocol import Request
from rsitax_tui.backbones.simulated.backbone import SimulatedBackbone
from rsitax_tui.backbones.simulated.roles import without_quotes
from rsitax_tui.core.chat import text_of
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.streams.loading import load_stream
from tests.support.billing_server import Reply
from tests.support.runs import start

VERIFIER = """#!/bin/bash
# HIDDEN-TEST
echo VERIFIER-"OUTPUT"
if [ -f done.txt ]; then echo 1; else echo 0; fi > "${LOGS_DIR:-/logs}/verifier/reward.txt"
"""
NEVER_SATISFIED = VERIFIER.replace("echo 1", "echo 0")
"""For methods that learn only from failures."""


def write_stream(folder, *chains, verifier=VERIFIER, agent_timeout_s=120):
    """Chains of these lengths. A task is solved by making done.txt."""
    manifest, number = ['name = "toy"'], 0
    for index, length in enumerate(chains, start=1):
        names = [f"job-{number + n:02}" for n in range(1, length + 1)]
        number += length
        manifest += ["[[chain]]", f'name = "chain-{index}"', f"tasks = {names}"]
        for name in names:
            files = {
                "task.toml": f"[metadata]\nportable = true\n[agent]\ntimeout_sec = {agent_timeout_s}\n",
                "instruction.md": f"This is {name}. Make done.txt.\n",
                "environment/Dockerfile": "FROM python:3.12-slim\nWORKDIR /app\nCOPY files/ ./\n",
                "environment/files/README": "Nothing here.\n",
                "tests/test.sh": verifier,
                "solution/solve.sh": "# HIDDEN-SOLUTION\ntouch done.txt\n",
            }
            for path, text in files.items():
                (folder / "toy" / name / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / "toy" / name / path).write_text(text)
    (folder / "toy/stream.toml").write_text("\n".join(manifest))
    return str(folder / "toy")


def served(server, stream, **spec):
    """The options of a run against `server`."""
    fixed = {"backbone": "openai/my-local", "api_base": server.url, "sandbox": "host", "method": "static"}
    return fixed | {"stream": stream} | spec


def as_options(spec):
    return [word for name, value in spec.items() for word in (f"--{name.replace('_', '-')}", value)]


def is_agent(request):
    return any(tool["function"]["name"] == "execute_commands" for tool in request.tools)


def job_of(request):
    return int(re.search(r"This is job-(\d+)", request.text)[1])


def turn_of(request):
    return 1 + sum(message["role"] == "assistant" for message in request.messages)


def typing(keystrokes, duration=60, **fields):
    commands = [{"keystrokes": keystrokes, "duration": duration}]
    return Reply(calls=[("execute_commands", {"analysis": "", "plan": "", "commands": commands})], **fields)


def completing(**fields):
    return Reply(calls=[("task_complete", {})], **fields)


def diligent(request, **fields):
    """Solves a toy task in three turns, and answers any other role with a line of text."""
    if not is_agent(request):
        return Reply("Make done.txt first.", **fields)
    return typing("touch done.txt\n", **fields) if turn_of(request) == 1 else completing(**fields)


_ROLE_BY_SUBMITTED = {
    "proposed_skill": "skill_proposal",
    "generated_skill": "skill_materialization",
    "predicted_accuracy": "proposal_analysis",
    "import_path": "proposal_edit",
    "failure_modes": "analyst",
    "digest": "digester",
    "edits": "proposer",
}
_ROLE_BY_PROMPT = {
    "You keep the playbook": "playbook_curation",
    "You review the work of a terminal agent": "playbook_reflection",
    "I provided an assistant with": "reflective_mutation",
    "<lines>": "note_update",
    "<diff>": "critic",
    "# Memory Item": "extraction",
    "<note>": "note_update",
    "<notes>": "proposal_other",
}


@cache
def _bundled():
    streams = ("terminal-mini", "repo-mini")
    tasks = [task for stream in streams for task in load_stream(RunSpec(stream=stream)).tasks]
    return tasks, SimulatedBackbone({task.name: task.simulation_script for task in tasks})


def task_of(request):
    """The bundled task whose rollout this request belongs to, if any."""
    if request.route == "embeddings" or not is_agent(request):
        return None
    opening = next(text_of(message) for message in request.messages if message["role"] == "user")
    own = opening.partition("## Earlier tasks")[0]
    return next(task.name for task in _bundled()[0] if task.instruction.strip() in own)


def simulating(request, **fields):
    """The simulated backbone behind HTTP, where it has to tell its role from the request alone."""
    if request.route == "embeddings":
        return Reply(**fields)
    opening = next(text_of(message) for message in request.messages if message["role"] == "user")
    task = task_of(request)
    role = "agent" if task else _role_of(request, without_quotes(opening))
    seed = zlib.crc32((task or opening).encode())
    asked = Request(request.messages, request.tools, role=role, task=task, seed=seed)
    return Reply.of(asyncio.run(_bundled()[1].complete(asked)).message, **fields)


def _role_of(request, opening):
    for tool in request.tools:
        if tool["function"]["name"] == "submit":
            fields = tool["function"]["parameters"]["properties"]
            return next(role for field, role in _ROLE_BY_SUBMITTED.items() if field in fields)
    return next((role for mark, role in _ROLE_BY_PROMPT.items() if mark in opening), "judgment")


OWN_METHOD = """
import random
from rsitax_tui.methods import Category, Method, Stage

THINK = Stage("think", Category.WRITE)

class Mine(Method):
    stages = (THINK,)

    async def update(self, window, state, lab):
        await lab.ask(THINK, lab.artifact("thought"), {prompt})
        return state
"""


def own_method(folder, prompt='"Think."'):
    (folder / "mine.py").write_text(OWN_METHOD.format(prompt=prompt))
    return f"{folder / 'mine.py'}:Mine"


async def stopped_midway(folder, server, **spec):
    """Out of budget in its last task."""
    server.answer = lambda request: diligent(request, input=900, output=100, cached=0)
    path, halt = await start(
        folder, **served(server, write_stream(folder, 2), window=1, max_tokens=5000, parallel=1, **spec)
    )
    assert halt.cause == "budget"
    return path
