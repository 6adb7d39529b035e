"""A real run whose agent is a coroutine of the test, which reaches its model through the endpoint."""

import asyncio
import contextlib
import json
import tempfile
from unittest import mock

import httpx
from httpx_sse import EventSource

from rsitax_tui.agent.host import HarnessEnd
from rsitax_tui.backbones.apis import api_at
from rsitax_tui.backbones.protocol import PartialReply
from rsitax_tui.engine.loop.metering import open_endpoint
from tests.support.billing_server import Reply
from tests.support.model import served, turn_of, write_stream
from tests.support.runs import start

PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages?beta=true", "responses": "/v1/responses"}
BACKBONES = {"chat": "openai/my-local", "messages": "anthropic/claude-haiku-5-5", "responses": "gpt-6-luna"}
"""By the API that each speaks."""
SYSTEM = "You are an agent from elsewhere. " * 40
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
CACHED = {"cache_control": {"type": "ephemeral"}}


def bash(command, text="", **fields):
    return Reply(text, [("bash", {"command": command})], **fields)


def two_commands(request, **fields):
    turn = turn_of(request)
    return bash(f"echo {turn}", f"Turn {turn}.", **fields) if turn <= 2 else Reply("Done.", **fields)


@contextlib.contextmanager
def played_by(agent):
    """`agent(client)` plays each rollout. The client has `.services`, `.endpoint`, `.task` and `.socket`."""

    async def run(source, assignment, services, jail):
        async with open_endpoint(services) as endpoint:
            with tempfile.TemporaryDirectory(dir="/tmp") as folder:
                loop, socket = asyncio.get_running_loop(), f"{folder}/socket"
                listener = await loop.create_unix_server(endpoint.protocol_factory, socket)
                async with httpx.AsyncClient(
                    transport=httpx.AsyncHTTPTransport(uds=socket, verify=False),
                    base_url="http://endpoint",
                    headers={"authorization": f"Bearer {endpoint.token}"},
                    timeout=60,
                ) as client:
                    client.services, client.endpoint, client.task = services, endpoint, assignment.instruction
                    client.socket = socket
                    with contextlib.closing(listener):
                        await endpoint.during(agent(client))
        return HarnessEnd("completed")

    with mock.patch("rsitax_tui.engine.loop.harness.run_harness", run):
        yield


async def metered(folder, server, agent, *, tasks=1, agent_timeout_s=120, **spec):
    """The run's file, and how it ended."""
    stream = write_stream(folder, tasks, agent_timeout_s=agent_timeout_s)
    with played_by(agent):
        return await start(folder, **served(server, stream, **spec))


class Conversation:
    """Keeps its history in one API, and sends back each reply as that API's own clients do."""

    def __init__(self, client, api="chat", *, stream=True, task=None, headers=None, **fields):
        self.client, self.api, self.stream = client, api, stream
        self.headers, self.fields = headers, fields
        self.run = lambda command: f"output of {command}"
        self.history = [{"role": "user", "content": task or client.task}]

    @property
    def body(self):
        common = {"model": "the-agents-choice", "stream": self.stream}
        if self.api == "chat":
            tool = {"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}
            own = {"messages": [{"role": "system", "content": SYSTEM}, *self.history], "tools": [tool]}
            own |= {"stream_options": {"include_usage": True}} if self.stream else {}
        elif self.api == "responses":
            tool = {"type": "function", "name": "bash", "parameters": SCHEMA}
            own = {"instructions": SYSTEM, "input": self.history, "tools": [tool], "store": False}
        else:
            *earlier, last = self.history
            content = last["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            own = {
                "system": [{"type": "text", "text": SYSTEM} | CACHED],
                "messages": [*earlier, last | {"content": [*blocks[:-1], blocks[-1] | CACHED]}],
                "tools": [{"name": "bash", "input_schema": SCHEMA}],
                "max_tokens": 4000,
            }
        return common | own | self.fields

    async def post(self, **options):
        return await self.client.post(PATHS[self.api], json=self.body, headers=self.headers, **options)

    async def turn(self):
        """Whether the reply called a tool."""
        return self.take(await self.post())

    async def finish(self):
        while await self.turn():
            pass

    def take(self, response):
        assert response.status_code == 200, response.text
        self.reply = reply = _whole(response) if self.stream else response.json()
        if self.api == "chat":
            message = reply["choices"][0]["message"]
            calls = [
                {key: c[key] for key in ("id", "type", "function")} for c in message.get("tool_calls", ())
            ]
            said = {key: value for key, value in message.items() if value} | {"role": "assistant"}
            self.history.append(said | ({"tool_calls": calls} if calls else {}))
            self.history += [
                {"role": "tool", "tool_call_id": c["id"], "content": self._ran(c["function"]["arguments"])}
                for c in calls
            ]
        elif self.api == "responses":
            calls = [item for item in reply["output"] if item["type"] == "function_call"]
            self.history += reply["output"]
            self.history += [
                {"type": "function_call_output", "call_id": c["call_id"], "output": self._ran(c["arguments"])}
                for c in calls
            ]
        else:
            calls = [block for block in reply["content"] if block["type"] == "tool_use"]
            results = [
                {"type": "tool_result", "tool_use_id": c["id"], "content": self._ran(json.dumps(c["input"]))}
                for c in calls
            ]
            self.history.append({"role": "assistant", "content": reply["content"]})
            self.history += [{"role": "user", "content": results}] if results else []
        return bool(calls)

    def _ran(self, arguments):
        return self.run(json.loads(arguments)["command"])


def _whole(response):
    assert response.headers["content-type"] == "text/event-stream"
    stream = api_at(response.url.path).stream(PartialReply())
    for event in EventSource(response).iter_sse():
        stream.read(event.data, event.event)
    assert stream.whole and stream.closed, response.text
    return stream.body()
