"""Kills a run at random moments, against a server that fails at random, and checks what is left."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from dataclasses import dataclass

from rsitax_tui.journal.events import CallEnded, CallStarted
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import LOST, REFUSALS, BillingServer, Reply
from tests.support.model import as_options, served, simulating
from tests.support.runs import Forked, is_running, results, wait_until

FAULTS = ("rate_limit", "server_error", "drop", "half")
FAULT_RATE = 0.08


@dataclass
class Survived:
    kills: int
    requests: int
    refused: int
    estimated: int


def curious(request, **fields):
    """The simulated backbone, but a role that has a shell first runs a command whose output never repeats."""
    if len(request.messages) == 1 and any(
        tool["function"]["name"] == "run_command" for tool in request.tools
    ):
        return Reply(
            "", [("run_command", {"command": "python3 -c 'import time; print(time.time_ns())'"})], **fields
        )
    return simulating(request, **fields)


def survive(folder, method, seed, kills, model=curious, **options):
    """Asserts that the run ends as an undisturbed one does, with every token accounted for."""
    dice, calm, rough = random.Random(seed), folder / "calm.rsitax", folder / "rough.rsitax"
    options = {"limit": 3, "window": 2, "sandbox": "auto", "parallel": 2} | options

    def command(server, path):
        spec = served(server, "terminal-mini", method=method, embedding_model="openai/text-embedding-3-small")
        return ["resume", path] if path.exists() else ["run", *as_options(spec | options), "--out", path]

    with BillingServer(model) as server:
        assert Forked(folder, *command(server, calm)).wait() == 0
        stride = max(len(server.requests) // kills, 4)

    with BillingServer(failing(model, random.Random(seed))) as server:
        killed = 0
        while killed < kills:
            life = Forked(folder, *command(server, rough))
            wait_for_request(life, server, len(server.requests) + dice.randrange(stride))
            time.sleep(dice.choice([0, dice.random() / 100, dice.random() / 5]))
            if not kill(life):
                break
            killed += 1
            assert not rough.exists() or open_run(rough).status in ("interrupted", "finished")
        assert Forked(folder, *command(server, rough)).wait() == 0

    assert results(rough) == results(calm)
    return Survived(killed, len(server.requests), *_check_bill(rough, server.requests))


def failing(model, dice):
    def answer(request):
        fault = dice.choice(FAULTS) if dice.random() < FAULT_RATE else None
        return Reply(fault=fault) if fault in REFUSALS else model(request, fault=fault)

    return answer


def _check_bill(path, requests):
    events = [entry.event for entry in Journal(path).entries()]
    calls = [event for event in events if isinstance(event, CallEnded)]
    assert len(calls) == sum(isinstance(event, CallStarted) for event in events)
    assert open_run(path).spend.tokens == sum(call.usage.total for call in calls)

    received = Counter((call.usage.input, call.usage.output) for call in calls if call.reply)
    sent_whole = Counter((request.input, request.output) for request in requests if request.fault is None)
    assert not received - sent_whole, "the ledger holds a figure that the server never billed"
    assert not any(call.usage.estimated for call in calls if call.reply)

    refused = [call for call in calls if call.finish_reason in ("rate_limit", "unavailable")]
    assert not any(call.usage.total for call in refused)

    estimated = [call for call in calls if call.usage.estimated]
    billed_but_lost = (sent_whole - received).total() + sum(request.fault in LOST for request in requests)
    assert billed_but_lost <= len(estimated), "a lost reply looks free"
    assert all(call.usage.total for call in estimated)
    assert received.total() + len(refused) + len(estimated) == len(calls) >= len(requests)
    return len(refused), len(estimated)


def wait_for_request(life, server, number):
    while life.poll() is None and len(server.requests) < number:
        time.sleep(0.001)


def kill(life):
    """False if it had ended by itself."""
    try:
        os.kill(life.pid, signal.SIGSTOP)
    except ProcessLookupError:
        return False
    children = _descendants(life.pid)
    life.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, children)))
    return life.wait() == -signal.SIGKILL


def _descendants(pid):
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, check=True).stdout
    parents = dict(tuple(map(int, line.split())) for line in listing.splitlines())
    family = {pid}
    while born := {child for child, parent in parents.items() if parent in family} - family:
        family |= born
    return family - {pid}
