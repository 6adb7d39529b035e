"""Runs a task's tests and reads their reward, and carries the agent's files to a separate verifier."""

import json
import math
import posixpath
from dataclasses import dataclass, replace
from shlex import join, quote

from rsitax_tui.sandboxes.protocol import Sandbox
from rsitax_tui.streams.harbor.config import ArtifactTable, TaskConfig
from rsitax_tui.streams.protocol import Grade

MAX_REWARD_BYTES = 1024 * 1024

MAX_ARTIFACT_BYTES = 512 * 1024 * 1024

_ARCHIVE = "rsitax-artifacts.tar"
_COPY_TIMEOUT_S = 600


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


@dataclass(frozen=True)
class Collected:
    archive: bytes
    members: list[str]
    """Each artifact's path from the root, whether the agent made it or not."""


async def collect_artifacts(sandbox: Sandbox, config: TaskConfig) -> Collected:
    """Raises OSError if they cannot be packed."""
    for hook in config.verifier.collect:
        await sandbox.run(hook.command, timeout_s=hook.timeout_sec, user=hook.user, max_output_bytes=1000)
    root, archive = sandbox.locate("/"), sandbox.locate(f"/logs/{_ARCHIVE}")
    steps, members = [f"cd {root} && rm -rf {archive} && tar -cf {archive} -T /dev/null || exit"], []
    for artifact in [ArtifactTable(source="/logs/artifacts"), *config.artifacts]:
        absolute = artifact.source.startswith("/")
        path = sandbox.locate(artifact.source) if absolute else f"{sandbox.workdir}/{artifact.source}"
        members.append(member := f"./{posixpath.relpath(path, root)}")
        add = ["tar", "-rf", archive, *(f"--exclude={pattern}" for pattern in artifact.exclude), member]
        # 1 only says that a file changed while it was read.
        steps.append(f"[ ! -e {quote(member)} ] || {join(add)} || [ $? = 1 ] || exit")
    await _run(sandbox, steps)
    try:
        return Collected(await sandbox.download(archive, MAX_ARTIFACT_BYTES) or b"", members)
    except ValueError:
        raise OSError(f"The artifacts are past the limit of {MAX_ARTIFACT_BYTES:,} bytes.") from None


async def deliver_artifacts(sandbox: Sandbox, collected: Collected) -> None:
    """Puts each artifact where it was. A folder replaces the verifier's own, so that deletions carry over."""
    await sandbox.upload({_ARCHIVE: collected.archive}, sandbox.locate("/logs"))
    archive = sandbox.locate(f"/logs/{_ARCHIVE}")
    steps = [f"cd {sandbox.locate('/')} || exit"]
    for member in map(quote, collected.members):
        present = f"[ -d {member} ] && tar -tf {archive} {member} >/dev/null 2>&1"
        steps.append(f"if {present}; then find {member} -mindepth 1 -delete; fi")
    await _run(sandbox, [*steps, f"tar -xpf {archive} && rm {archive}"])


async def _run(sandbox: Sandbox, steps: list[str]) -> None:
    done = await sandbox.run("\n".join(steps), timeout_s=_COPY_TIMEOUT_S, user="root", max_output_bytes=1000)
    if done.exit_code != 0:
        raise OSError(f"The artifacts could not be copied: {done.output.strip()}")
