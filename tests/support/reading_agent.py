"""A small outside agent that reads its files as real ones do. It is run as a program, in the sandbox."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

COMMAND = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": COMMAND}}]


def system_prompt():
    memory = Path.home() / ".toy/memory"
    parts = [f"You are a toy. Your memory is in {memory}."]
    parts += [path.read_text() for path in (Path("TOY.md"), memory / "MEMORY.md") if path.exists()]
    for skill in sorted(Path(".toy/skills").glob("*/SKILL.md")):
        parts.append(
            f"- {skill.parent.name}: {skill.read_text().partition('description: ')[2].splitlines()[0]}"
        )
    return "\n".join(parts)


def converse(task):
    messages = [{"role": "system", "content": system_prompt()}, {"role": "user", "content": task}]
    headers = {"Authorization": f"Bearer {os.environ['KEY']}", "Content-Type": "application/json"}
    if "HELPER" in os.environ:
        headers["x-openai-subagent"] = "helper"
    while True:
        body = json.dumps({"model": "toy", "messages": messages, "tools": TOOLS}).encode()
        request = urllib.request.Request(f"{os.environ['URL']}/v1/chat/completions", body, headers)
        with urllib.request.urlopen(request) as response:
            messages.append(reply := json.load(response)["choices"][0]["message"])
        if not reply.get("tool_calls"):
            return
        for call in reply["tool_calls"]:
            command = json.loads(call["function"]["arguments"]).get("command", "true")
            done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": done.stdout + done.stderr}
            )


def describe(folder, **places):
    """Writes its description. A place that is None is left out."""
    keys = {"instructions": "TOY.md", "skills": ".toy/skills", "memory": "{home}/.toy/memory"} | places
    lines = ['name = "toy"', 'protocol = "chat"', f"command = {json.dumps(['python3', __file__, '{task}'])}"]
    lines += [
        f"mount = {json.dumps([__file__])}",
        *(f'{key} = "{path}"' for key, path in keys.items() if path),
    ]
    (folder / "toy.toml").write_text("\n".join([*lines, "[env]", 'URL = "{url}"', 'KEY = "{token}"']))
    return str(folder / "toy.toml")


if __name__ == "__main__":
    converse(sys.argv[1])
