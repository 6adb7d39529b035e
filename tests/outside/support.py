import json
import shutil
from pathlib import Path

import pytest

from rsitax_tui.core.shell_tools import shell_call
from tests.support.billing_server import Reply
from tests.support.model import turn_of, write_stream

ISOLATING = [pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("bubblewrap", "docker")]


def describe(folder, *, env=None, tail="", **keys):
    """The path of a description of the tiny agent, which has a folder of its own."""
    (folder / "agent").mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("tiny_agent.py"), folder / "agent/run")
    (folder / "agent/run").chmod(0o755)
    keys = {"name": "tiny", "protocol": "chat", "mount": ["."], "command": ["./run"], **keys}
    env = {"URL": "{url}/v1/chat/completions", "TOKEN": "{token}", **(env or {})}
    top, table = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in t.items()) for t in (keys, env))
    (folder / "agent/tiny.toml").write_text(f"{top}[env]\n{table}{tail}")
    return str(folder / "agent/tiny.toml")


def offline_stream(folder, tasks, *, tail="", **options):
    stream = write_stream(folder, tasks, **options)
    for path in Path(stream).glob("*/task.toml"):
        path.write_text(
            f'{path.read_text()}{tail}\n[environment]\nnetwork_mode = "no-network"\nmemory_mb = 1024\n'
        )
    return stream


def running(command, *, forever=False, **fields):
    """A model that runs one command through the agent's own shell tool, and then is done."""

    def answer(request):
        tools = [
            {"function": {"parameters": t["function"].get("input_schema"), **t["function"]}}
            for t in request.tools
        ]
        call = shell_call(tools, command)
        return Reply("", [call], **fields) if call and (forever or turn_of(request) == 1) else Reply("Done.")

    return answer


def printed(request):
    return request.messages[-1]["content"]
