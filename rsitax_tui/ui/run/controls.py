"""Pause, step, speed and stop: sent to a live run's worker, or applied to a replay."""

from rsitax_tui.engine.remote import Command, steer
from rsitax_tui.ui.compare.steering import change_speed
from rsitax_tui.ui.run.playback import Playback

_REPLAY_SPEEDS = (0.25, 256)


class NoAnswer(Exception):
    pass


class Controls:
    def __init__(self, playback: Playback) -> None:
        self._playback = playback
        self._replay_speed = 2.0

    @property
    def offered(self) -> set[str]:
        """The actions that apply now."""
        playback, run = self._playback, self._playback.latest
        if replay := playback.replay:
            return {"play" if replay.paused else "pause", "step", "speed"}
        if not run.active:
            return {"replay", *["resume"] * (run.status != "finished")}
        paused = run.status == "paused" or bool(playback.steering and playback.steering.paused)
        if run.status == "paused" and run.cause in ("backbone", "sandbox"):
            return {"retry", "play", "stop"}
        return {"play" if paused else "pause", "step", "stop", *["speed"] * run.simulated}

    def start_replay(self) -> None:
        self._playback.start_replay(self._replay_speed)

    async def send(self, command: Command) -> None:
        playback = self._playback
        if (replay := playback.replay) and command in ("pause", "play", "step"):
            replay.paused = command != "play"
            if command == "step":
                replay.step()
            return
        playback.steering = await steer(playback.journal.path, command)
        if playback.steering is None and command != "look":
            raise NoAnswer

    async def change_speed(self, factor: float) -> None:
        if replay := self._playback.replay:
            slowest, fastest = _REPLAY_SPEEDS
            replay.speed = self._replay_speed = min(max(replay.speed * factor, slowest), fastest)
        else:
            await change_speed([self._playback.latest], factor)
            await self.send("look")
