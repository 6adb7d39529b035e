import asyncio
import textwrap

import pytest

from rsitax_tui.agent import host
from rsitax_tui.agent.host import HarnessEnd, check_harness, seed_source
from rsitax_tui.core.errors import Outage
from rsitax_tui.sandboxes.jail import UNJAILED, open_jail
from tests.support.scripted_services import DONE, OutOfReplies, ScriptedServices, saying, typing

HELLO = '[{"role": "user", "content": "Hello"}]'


def harness(body):
    return (
        "import os, sys\n"
        "class AgentHarness:\n"
        "    def __init__(self, engine, task): self.engine = engine\n"
        "    def run(self):\n"
        "        engine = self.engine\n" + textwrap.indent(body, " " * 8)
    )


def writing(expression):
    return f"engine._pipe.ask({expression})"


class WatchedJail:
    name = "none"

    async def spawn(self, source):
        self.process, self.lines = await UNJAILED.spawn(source), []
        readline = self.process.readline

        async def recorded():
            self.lines.append(await readline())
            return self.lines[-1]

        self.process.readline = recorded
        return self.process


MISDEEDS = {
    "raises": ("1 / 0", "ZeroDivisionError: division by zero\nharness.py:6: 1 / 0"),
    "exits": ("sys.exit(0)", "SystemExit"),
    "dies": ("os._exit(0)", "ended early"),
    "recurses": ("self.run()", "RecursionError"),
    "reads input": ("input()", "EOFError"),
    "floods its output": ("while True: print('x' * 1000)", "printed more than"),
    "polls for ever": ("while True: engine.screen()", "1,000 requests"),
    "types for ever": ("while True: engine.send('ls', 1)", "1,000 requests"),
    "asks too much for ever": ('while True: engine._pipe.ask(b\'{"op": "too_long"}\\n\')', "1,000 requests"),
    "types a flood": ("engine.send('x' * 5_000_000, 1)", "far more text"),
    "writes a line with no end": ("while True: engine._pipe._output.write(b'x' * 10**6)", "32 MiB"),
    "writes no JSON": (writing(r"b'\xff\n'"), "not JSON"),
    "nests deeply": (writing(r"b'[' * 100_000 + b'\n'"), "not JSON"),
    "asks the unknown": (writing("""b'{"op": "fly"}\\n'"""), "malformed"),
    "names unsent messages": (writing("""b'{"op": "count", "keep": 5, "add": []}\\n'"""), "never sent"),
    "sends nothing": ("engine.complete([], [])", "no messages"),
    "sends a bare string": ("engine.complete(['Hello'], [])", "malformed"),
    "has no role": ("engine.complete([{'content': 'Hello'}], [])", "role"),
    "waits backwards": ("engine.send('ls', -1)", "duration"),
    "names a URL": (
        "engine.complete([{'role': 'user', 'content': [{'type': 'image_url', 'image_url': 'http://a.invalid'}]}])",
        "only text",
    ),
    "wants a hosted tool": (f"engine.complete({HELLO}, [{{'type': 'web_search'}}])", "is a function"),
    "clears the screen": (r"raise ValueError('\x1b[2Jboo')", "ValueError: boo"),
}


@pytest.mark.parametrize("name", MISDEEDS)
async def test_a_harness_that_misbehaves_has_crashed(name):
    body, detail = MISDEEDS[name]
    services = ScriptedServices()
    end = await services.run(harness(body))
    assert end.how == "crashed"
    assert detail in end.detail
    assert not services.calls


@pytest.mark.parametrize("body", ["while True: pass", "while True: os.write(2, b'x' * 65536)"])
async def test_a_harness_that_loops_has_crashed(body, monkeypatch):
    monkeypatch.setattr(host, "MAX_OWN_SECONDS", 0.3)
    jail = WatchedJail()
    end = await ScriptedServices().run(harness(body), jail)
    assert end == HarnessEnd("crashed", "The harness ran for 0.3 s without calling the model.")
    assert await jail.process.wait() == -9


@pytest.mark.parametrize("program", ["raise SystemExit('no namespaces')", "import time; time.sleep(600)"])
async def test_a_jail_that_does_not_start_is_an_outage_and_no_crash_of_the_harness(program, monkeypatch):
    class BrokenJail:
        async def spawn(self, source):
            return await UNJAILED.spawn(program)

    monkeypatch.setattr(host, "MAX_START_SECONDS", 0.2)
    with pytest.raises(Outage, match="did not start"):
        await ScriptedServices().run(harness("pass"), BrokenJail())
    with pytest.raises(Outage, match="did not start"):
        await check_harness(harness("pass"), BrokenJail())


async def test_all_that_a_harness_sends_in_a_rollout_is_bounded():
    services = ScriptedServices()
    end = await services.run(
        harness("while True: engine.send('x' * 10**6, 1)"), context_tokens=8192, max_turns=2
    )
    assert (end.how, len(services.typed)) == ("crashed", 6)


async def test_a_request_that_no_context_could_hold_overflows_without_a_call():
    services = ScriptedServices()
    end = await services.run(
        harness("return engine.complete([{'role': 'user', 'content': 'x' * 10**7}])['finish_reason']")
    )
    assert (end, services.calls) == (HarnessEnd("gave_up", "context_overflow"), [])


async def test_a_stray_print_does_no_harm(capfd):
    services = ScriptedServices()
    end = await services.run(harness("print('debug'); os.write(1, b'{}\\n'); engine.send('ls', 600)"))
    assert (end.how, services.typed, capfd.readouterr()) == ("completed", [("ls", 60)], ("", ""))


async def test_a_message_changed_in_place_is_sent_again():
    body = f"m = {HELLO}\nengine.complete(m)\nm[0]['content'] = 'Bye'\nengine.complete(m)"
    services = ScriptedServices([saying("a"), saying("b")])
    await services.run(harness(body))
    assert services.prompts == ["Hello", "Bye"]


async def test_a_late_turn_sends_no_more_than_an_early_one():
    jail = WatchedJail()
    await ScriptedServices([*[typing("ls\n")] * 50, *DONE]).run(jail=jail)
    sizes = [len(line) for line in jail.lines if b'"op": "complete"' in line]
    assert sizes[49] <= sizes[1] + 2


async def test_the_engines_own_exception_passes_through_and_ends_the_process():
    jail = WatchedJail()
    with pytest.raises(OutOfReplies):
        await ScriptedServices().run(
            harness(f"while True:\n try: engine.complete({HELLO})\n except: pass"), jail
        )
    assert await jail.process.wait() == -9


async def test_cancelling_ends_the_process():
    jail, services = WatchedJail(), ScriptedServices()
    running = asyncio.create_task(services.run(harness("engine.send('', 0)\nwhile True: pass"), jail))
    while not services.typed:
        await asyncio.sleep(0.01)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert await jail.process.wait() == -9


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("def broken(:", "SyntaxError"),
        ("import pydantic", "No module named 'pydantic'"),
        ("", "defines no AgentHarness"),
        ("class AgentHarness: pass", "takes no arguments"),
        ("class AgentHarness:\n def __init__(self, engine, task): pass", "no attribute 'run'"),
        ("\0", "null bytes"),
    ],
)
async def test_the_check_says_what_is_wrong(source, problem):
    assert problem in await check_harness(source, UNJAILED)


async def test_the_check_passes_what_can_start_and_runs_nothing():
    eager = harness("pass").replace("self.engine = engine", "engine.screen()")
    saved_on_windows = "\ufeff" + seed_source().replace("\n", "\r\n")
    for source in (seed_source(), saved_on_windows, harness("1 / 0"), eager):
        assert await check_harness(source, UNJAILED) is None


@pytest.mark.bubblewrap
async def test_kira_works_in_the_jail_and_a_memory_hog_does_not():
    jail = await open_jail(required=True)
    assert await ScriptedServices([typing("ls\n"), *DONE]).run(jail=jail) == HarnessEnd("completed")
    assert "MemoryError" in (await ScriptedServices().run(harness("bytes(8 << 30)"), jail)).detail
