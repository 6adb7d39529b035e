"""Reads the reward that a test script left."""

import json
import math
from dataclasses import replace

from rsitax_tui.sandboxes.protocol import Sandbox
from rsitax_tui.streams.protocol import Grade

MAX_REWARD_BYTES = 1024 * 1024


async def read_reward(sandbox: Sandbox, log: str) -> Grade:
    grade = Grade(None, log, "The verifier wrote no reward.json or reward.txt.")
    for name, parse in (("reward.json", _from_json), ("reward.txt", _number)):
        try:
            content = await sandbox.download(sandbox.locate(f"/logs/verifier/{name}"), MAX_REWARD_BYTES)
            if content is not None:
                return Grade(parse(content.decode("utf-8-sig", errors="replace")), log)
        except (ValueError, OverflowError, RecursionError) as error:
            return replace(grade, error=f"The verifier's {name} is unusable: {str(error).rstrip('.')}.")
    return grade


def _from_json(text: str) -> float:
    """The key `reward`; without one, the lowest value, so that solved means that every part is."""
    rewards = json.loads(text)
    if not isinstance(rewards, dict) or not rewards:
        raise ValueError('expected an object such as {"reward": 1}')
    values = [rewards["reward"]] if "reward" in rewards else list(rewards.values())
    if not all(isinstance(value, int | float) for value in values):
        raise ValueError("a value is not a number")
    return min(map(_number, values))


def _number(given: str | float) -> float:
    try:
        number = float(given)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"expected one finite number, found {str(given).strip()[:40]!r}")
    return number
