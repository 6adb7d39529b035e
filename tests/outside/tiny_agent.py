#!/usr/bin/env python3
"""The least that an outside agent does: it asks a model, and runs the commands in each reply."""

import json
import os
import subprocess
import sys
import urllib.request

BASH = {"name": "bash", "parameters": {"type": "object", "properties": {"command": {"type": "string"}}}}

messages = [{"role": "user", "content": sys.argv[1] if sys.argv[1:] else sys.stdin.read()}]
while True:
    body = {"model": "any", "messages": messages, "tools": [{"type": "function", "function": BASH}]}
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}", "Content-Type": "application/json"}
    request = urllib.request.Request(os.environ["URL"], json.dumps(body).encode(), headers)
    messages.append(json.load(urllib.request.urlopen(request))["choices"][0]["message"])
    if not (calls := messages[-1].get("tool_calls")):
        break
    for call in calls:
        command = json.loads(call["function"]["arguments"])["command"]
        done = subprocess.run(["bash", "-c", f"exec 2>&1; {command}"], stdout=subprocess.PIPE, text=True)
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": done.stdout})
os.execvp("bash", ["bash", "-c", os.environ.get("AT_THE_END", "")])
