"""The bundled tasks, and ways to put a request to the simulated backbone."""

from functools import cache

from rsitax_tui.backbones.protocol import Request
from rsitax_tui.backbones.simulated.backbone import SimulatedBackbone
from rsitax_tui.backbones.simulated.scripts import load_script
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.streams.loading import load_stream

STREAMS = {name: load_stream(RunSpec(stream=name)) for name in ("terminal-mini", "repo-mini")}
TASKS = {task.name: task for stream in STREAMS.values() for task in stream.tasks}
SCRIPTS = {name: load_script(task.simulation_script) for name, task in TASKS.items()}
GIT_TASKS = ("revert-commit", "recover-script")


@cache
def backbone():
    return SimulatedBackbone({name: task.simulation_script for name, task in TASKS.items()})


async def ask(prompt, **request):
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    return await backbone().complete(Request(messages, **request))


def trace(task, *, careful=False):
    script = SCRIPTS[task]
    turns = script.opening + (script.careful if careful else script.careless).turns
    return "\n".join(f"## Step {n}\nanalysis: {turn.analysis}" for n, turn in enumerate(turns, start=1))


def attempt(task, *, careful=False):
    outcome = "passed" if careful else "failed"
    shown = f"<trace>\n{trace(task, careful=careful)}\n</trace>"
    return f'<attempt task="{task}" outcome="{outcome}">\n{shown}\n</attempt>'
