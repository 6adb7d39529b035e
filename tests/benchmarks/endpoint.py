"""What the metering endpoint adds to an outside agent's request: python -m tests.benchmarks.endpoint

Each request is sent twice, in turn: straight to a provider in another process, and through the endpoint of a
real run. It holds 50 kB of tools and a history that grows past 200 kB. Each reply is a stream of 50 events.
The processor time is that of this process, which a busy machine changes less than the time on the clock.
"""

import asyncio
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import httpx
from aiohttp import web

import rsitax_tui
from tests.support import wire_formats
from tests.support.billing_server import Received, event_stream
from tests.support.metered import BACKBONES, PATHS, SCHEMA, Conversation, bash, metered
from tests.support.runs import report

REQUESTS = 41
FIRST_HISTORY_BYTES, RESULT_BYTES, TOOLS = 130_000, 2000, 25
TEXT = "".join(path.read_text() for path in sorted(Path(rsitax_tui.__file__).parent.rglob("*.py")))
PAIRS = [*((api, api) for api in PATHS), ("messages", "chat")]


def piece(number):
    return TEXT[number * RESULT_BYTES :][:RESULT_BYTES]


def provide(ports):
    """Answers without parsing, so that its own time hides nothing."""
    numbers, replies = count(), {}
    for api, path in PATHS.items():
        asked = Received(
            path, {}, {"model": "m", "stream_options": {"include_usage": True}}, None, 70_000, 300
        )
        body = wire_formats.body_of(asked, bash("ls", TEXT[:1100]), "NUMBER")
        replies[api] = event_stream(*wire_formats.events_of(asked, body)).body

    async def answer(request):
        await request.read()
        reply = replies[Received(request.path, {}, {}).route].replace(b"NUMBER", b"%d" % next(numbers))
        return web.Response(body=reply, content_type="text/event-stream")

    async def serve():
        listener = await asyncio.get_running_loop().create_server(web.Server(answer), "127.0.0.1", 0)
        ports.put(listener.sockets[0].getsockname()[1])
        await listener.serve_forever()

    asyncio.run(serve())


async def timed(client, path, content):
    began = time.perf_counter(), time.process_time()
    response = await client.post(path, content=content)
    return response, time.perf_counter() - began[0], time.process_time() - began[1]


async def measure(api, speaks, address):
    added, sizes = [], []

    async def agent(client):
        talk = Conversation(
            client, api, model=client.services.context.gateway.info("agent").model.rpartition("/")[2]
        )
        results = count(TOOLS)
        talk.run = lambda command: piece(next(results))
        schemas = [{"name": f"tool_{n}", "description": piece(n)} for n in range(TOOLS)]
        talk.fields["tools"] = [
            {
                "chat": {"type": "function", "function": tool | {"parameters": SCHEMA}},
                "messages": tool | {"input_schema": SCHEMA},
                "responses": tool | {"type": "function", "parameters": SCHEMA},
            }[api]
            for tool in schemas
        ]
        async with httpx.AsyncClient(base_url=address, trust_env=False) as direct:
            while len(json.dumps(talk.history)) < FIRST_HISTORY_BYTES:
                talk.take(await direct.post(PATHS[api]))
            for _ in range(REQUESTS):
                content = json.dumps(talk.body).encode()
                _, *straight = await timed(direct, PATHS[speaks], content)
                response, *through = await timed(client, PATHS[api], content)
                added.append([1000 * (a - b) for a, b in zip(through, straight, strict=True)])
                sizes.append(len(content))
                talk.take(response)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["RSITAX_HOME"] = folder
        server = SimpleNamespace(url=f"{address}/v1")
        path, halt = await metered(Path(folder), server, agent, backbone=BACKBONES[speaks], max_usd="none")
        assert (halt.status, report(path)["calls"]) == ("finished", REQUESTS), halt.reason
        stored = path.stat().st_size
    clock, processor = (statistics.median(column) for column in zip(*added, strict=True))
    how = "passed through" if api == speaks else f"translated to {speaks}"
    print(
        f"{api}, {how}: adds {clock:.1f} ms ({processor:.1f} ms of processor time) at the median, "
        f"to requests of {statistics.median(sizes) / 1000:.0f} kB. "
        f"{sum(sizes) / 1e6:.0f} MB of requests are stored in {stored / 1000:.0f} kB."
    )


def main():
    ports = multiprocessing.Queue()
    provider = multiprocessing.Process(target=provide, args=(ports,), daemon=True)
    provider.start()
    address = f"http://127.0.0.1:{ports.get()}"

    async def measure_all():
        for api, speaks in PAIRS:
            await measure(api, speaks, address)

    asyncio.run(measure_all())
    provider.terminate()


if __name__ == "__main__":
    main()
