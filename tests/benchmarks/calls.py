"""What the agent's process, the backbone and streaming add to a turn, beside a bare litellm call.

Run as `python -m tests.benchmarks.calls [PART...]`. Neither a sandbox nor the run file takes part.
"""

import asyncio
import statistics
import subprocess
import sys
import time
from functools import partial

from rsitax_tui.agent.host import check_harness, seed_source
from rsitax_tui.agent.kira import TOOLS
from rsitax_tui.backbones.opening import open_backbone
from rsitax_tui.backbones.protocol import Request
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.settings import Settings
from rsitax_tui.sandboxes.jail import UNJAILED
from tests.support.billing_server import BillingServer, Reply
from tests.support.scripted_services import DONE, ScriptedServices, typing
from tests.support.wire_formats import PIECE_CHARACTERS

MODEL = "openai/my-local"
CALLS, AT_ONCE, LATENCY_S = 30, 32, 2.0
TURNS = (1, 100)
# Pieces come apart in time, as a model writes them, so that each wakes the reader.
PIECES, GAP_S = 500, 0.001


def history(turns):
    """4 kB a turn."""
    messages = [{"role": "user", "content": "Do the task."}]
    for turn in range(turns - 1):
        result = {"role": "tool", "tool_call_id": "c1", "content": "Received."}
        messages += [typing("ls\n"), result, {"role": "user", "content": f"line {turn:04}\n" * 400}]
    return messages


async def median_ms(call, clock=time.process_time):
    times = []
    for _ in range(CALLS):
        began = clock()
        await call()
        await asyncio.sleep(0.002 * (clock is time.process_time))  # litellm logs a call after it returns.
        times.append(clock() - began)
    return 1000 * statistics.median(times)


async def opened(url, *, stream):
    settings = Settings(backbones={"mine": {"model": MODEL, "stream": stream}})
    return await open_backbone("mine", api_base=url, tool_protocol="auto", settings=settings, scripts={})


async def streaming(url):
    """The same long reply, whole and in pieces."""
    messages = [{"role": "user", "content": "long"}]
    for stream in (False, True):
        backbone = await opened(url, stream=stream)
        took = await median_ms(partial(backbone.complete, Request(messages)))
        print(f"backbone: a reply in {PIECES if stream else 1} pieces takes {took:.1f} ms of CPU")


async def ours(url):
    began = time.perf_counter()
    backbone = await opened(url, stream=False)
    print(f"backbone: opened in {time.perf_counter() - began:.2f} s")

    async def call(messages):
        count_messages(messages, TOOLS)
        await backbone.complete(Request(messages, TOOLS))

    for turns in TURNS:
        messages = history(turns)
        print(f"backbone: turn {turns} takes {await median_ms(lambda m=messages: call(m)):.1f} ms of CPU")
    began = time.perf_counter()
    await asyncio.gather(*(call([{"role": "user", "content": "slow"}]) for _ in range(AT_ONCE)))
    print(f"backbone: {AT_ONCE} calls at once reach {LATENCY_S / (time.perf_counter() - began):.0%} of ideal")


async def bare(url):
    began = time.perf_counter()
    import litellm

    print(f"bare litellm: imported in {time.perf_counter() - began:.2f} s")
    for turns in TURNS:
        options = {
            "model": MODEL,
            "api_base": url,
            "api_key": "none",
            "messages": history(turns),
            "tools": TOOLS,
        }
        took = await median_ms(lambda options=options: litellm.acompletion(**options))
        print(f"bare litellm: turn {turns} takes {took:.1f} ms of CPU")

    async def streamed():
        messages = [{"role": "user", "content": "long"}]
        async for _ in await litellm.acompletion(MODEL, messages, api_base=url, api_key="none", stream=True):
            pass

    print(f"bare litellm: a reply in {PIECES} pieces takes {await median_ms(streamed):.1f} ms of CPU")


async def harness(_):
    took = await median_ms(lambda: check_harness(seed_source(), UNJAILED), time.perf_counter)
    print(f"harness: starts in {took:.1f} ms")
    count_messages(history(2))
    began = time.perf_counter()
    await ScriptedServices([*[typing("ls\n")] * 98, *DONE]).run()
    print(f"harness: 100 turns take {10 * (time.perf_counter() - began):.1f} ms each")


def main(parts):
    def answer(request):
        said = request.messages[0]["content"]
        text = "".join(str(n).ljust(PIECE_CHARACTERS) for n in range(PIECES)) if said == "long" else "Hi"
        return Reply(text, input=1, delay_s=LATENCY_S * (said == "slow"), gap_s=GAP_S * (said == "long"))

    with BillingServer(answer) as server:
        for part in parts or ("ours", "streaming", "bare", "harness"):
            # A process each, so that every import is a first one and the server takes none of its time.
            command = [sys.executable, "-m", "tests.benchmarks.calls", part, server.url]
            subprocess.run(["env", "LITELLM_LOCAL_MODEL_COST_MAP=True", *command], check=True)


if __name__ == "__main__":
    is_one_part = sys.argv[-1].startswith("http")
    asyncio.run(globals()[sys.argv[1]](sys.argv[2])) if is_one_part else main(sys.argv[1:])
