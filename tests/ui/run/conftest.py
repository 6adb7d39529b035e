import time
from types import SimpleNamespace

import pytest

from rsitax_tui.engine.remote import Steering


@pytest.fixture
def clock(monkeypatch):
    """Each event takes a quarter of a second, and the screen's time stands still between them."""
    clock = SimpleNamespace(now=1_800_000_000.0)

    def later():
        clock.now += 0.25
        return clock.now

    monkeypatch.setattr("rsitax_tui.journal.writer.time", SimpleNamespace(time=later, sleep=time.sleep))
    monkeypatch.setattr("rsitax_tui.ui.run.playback.time", SimpleNamespace(time=lambda: clock.now))
    return clock


@pytest.fixture
def path(tmp_path, clock):
    return tmp_path / "story.rsitax"


@pytest.fixture
def worker(monkeypatch):
    """Stands where a live run's worker would, and keeps the commands that it was sent."""
    worker = SimpleNamespace(commands=[], paused=False, speed=1)

    async def steer(run, command, speed=None):
        worker.commands += [command] * (command != "look")
        worker.paused = {"pause": True, "step": True, "play": False}.get(command, worker.paused)
        worker.speed = speed if command == "speed" else worker.speed
        return Steering(worker.paused, worker.speed)

    monkeypatch.setattr("rsitax_tui.ui.player.steer", steer)
    return worker
