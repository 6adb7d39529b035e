"""What the agent's process and the backbone add to a turn, beside a bare litellm call.

Run as `python -m tests.benchmarks.calls`. Neither a sandbox nor the run file takes part.
"""

import asyncio
import statistics
import subprocess
import sys
import time

from rsitax_tui.agent.host import check_harness, seed_source
from rsitax_tui.agent.kira import TOOLS
from rsitax_tui.backbones.opening import open_backbone
from rsitax_tui.backbones.protocol import Request
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.settings import Settings
from rsitax_tui.sandboxes.jail import UNJAILED
from tests.support.billing_server import BillingServer, Reply
from tests.support.scripted_services import DONE, ScriptedServices, typing

MODEL = "openai/my-local"
CALLS, AT_ONCE, LATENCY_S = 30, 32, 2.0
TURNS = (1, 100)


def history(turns):
    """4 kB a turn."""
    messages = [{"role": "user", "content": "Do the task."}]
    for turn in range(turns - 1):
        result = {"role": "tool", "tool_call_id": "c1", "content": "Received."}
        messages += [typing("ls\n"), result, {"role": "user", "content": f"line {turn:04}\n" * 400}]
    return messages


async def median_ms(call):
    times = []
    for _ in range(CALLS):
        began = time.perf_counter()
        await call()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


async def ours(url):
    began = time.perf_counter()
    backbone = await open_backbone(MODEL, api_base=url, tool_protocol="auto", settings=Settings(), scripts={})
    print(f"backbone: opened in {time.perf_counter() - began:.2f} s")

    async def call(messages):
        count_messages(messages, TOOLS)
        await backbone.complete(Request(messages, TOOLS))

    for turns in TURNS:
        messages = history(turns)
        print(f"backbone: turn {turns} takes {await median_ms(lambda m=messages: call(m)):.1f} ms")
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
        print(f"bare litellm: turn {turns} takes {took:.1f} ms")


async def harness(_):
    print(f"harness: starts in {await median_ms(lambda: check_harness(seed_source(), UNJAILED)):.1f} ms")
    count_messages(history(2))
    began = time.perf_counter()
    await ScriptedServices([*[typing("ls\n")] * 98, *DONE]).run()
    print(f"harness: 100 turns take {10 * (time.perf_counter() - began):.1f} ms each")


def main():
    def answer(request):
        return Reply("Hi", input=1, delay_s=LATENCY_S * (request.messages[0]["content"] == "slow"))

    with BillingServer(answer) as server:
        for part in ("ours", "bare", "harness"):
            # A process each, so that every import is a first one and the server takes none of its time.
            command = [sys.executable, "-m", "tests.benchmarks.calls", part, server.url]
            subprocess.run(["env", "LITELLM_LOCAL_MODEL_COST_MAP=True", *command], check=True)


if __name__ == "__main__":
    asyncio.run(globals()[sys.argv[1]](sys.argv[2])) if sys.argv[1:] else main()
