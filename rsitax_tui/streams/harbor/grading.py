"""Runs a task's tests and reads their reward, and carries the agent's files to a separate verifier."""

import json
import math
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import join, quote

from rsitax_tui.core.errors import Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.archive import reading_task_files
from rsitax_tui.sandboxes.protocol import Sandbox, SandboxDamaged
from rsitax_tui.streams.harbor.config import ArtifactTable, TaskConfig
from rsitax_tui.streams.harbor.files import read_script
from rsitax_tui.streams.protocol import MAX_LOG_BYTES, Grade

MAX_REWARD_BYTES = 1024 * 1024
MAX_ARTIFACT_BYTES = 512 * 1024 * 1024
HOUSEKEEPING_TIMEOUT_S = 120

_ARCHIVE = "rsitax-artifacts.tar"
_COPY_TIMEOUT_S = 600
_STDOUT_FILE = "test-stdout.txt"

# What apt, pip, npm and curl print when a server or a proxy shuts them out, and what follows from that.
_DOWNLOAD_FAILED = re.compile(
    r"Temporary failure resolving '|E: Failed to fetch http|WARNING: Retrying \(Retry\(total=0"
    r"|npm (?:ERR!|error) (?:network|code EAI_AGAIN)|curl: \((?:6|7|28|35)\) "
    r"|407 +Proxy Authentication Required|curl: \(\d+\) .* 407\b"
)
_TOOL_MISSING = re.compile(r": (?:command )?not found|No module named '?pytest")
# uvx downloads a tool and runs it in one step.
_UV_FAILED = re.compile(r"Failed to (?:fetch:|download) `?http")
_LOCAL_SERVER = re.compile(r"localhost|127\.0\.0\.1")
_TESTS_RAN = re.compile(r"\d (?:passed|failed|errors?|passing|failing)\b|Ran \d+ tests?|--- (?:PASS|FAIL):")


async def run_tests(
    sandbox: Sandbox,
    config: TaskConfig,
    tests: Mapping[str, Path],
    env: Mapping[str, str],
    *,
    keep_present: bool,
) -> Grade:
    """`keep_present` keeps what is in /tests already. Raises Outage if a failure is not the agent's."""
    command = await _put_tests_in_place(sandbox, tests, keep_present=keep_present)
    verifier = config.verifier
    done = await sandbox.run(
        command, timeout_s=verifier.timeout_sec, user=verifier.user, env=env, max_output_bytes=MAX_LOG_BYTES
    )
    if done.exit_code is None:
        grade = Grade(
            None, done.output, f"The verifier reached its time limit of {verifier.timeout_sec:g} s."
        )
    else:
        grade = await _read_reward(sandbox, done.output)
    if grade.solved:
        return grade
    await sandbox.check_disk()
    if line := _failed_download(grade.log):
        problem = f"The verifier could not download its tools, so no test ran: {line}"
        if config.verifier_network == "public":
            raise Outage(problem)
        return Grade(None, grade.log, f"{problem} The task gives it no network.")
    return grade


async def _put_tests_in_place(sandbox: Sandbox, tests: Mapping[str, Path], *, keep_present: bool) -> str:
    """Returns the command that runs them."""
    folder, logs = sandbox.locate("/tests"), sandbox.locate("/logs")
    # Whatever the agent left here could pass for a reward, or be picked up by the tests.
    planted = f"{logs}/verifier" if keep_present else f"{logs}/verifier {folder}"
    await _as_root(
        sandbox,
        f"[ -d {logs} ] || rm -f {logs}; "
        f"rm -rf {planted} || {{ chmod -R u+rwx {planted}; rm -rf {planted}; }}"
        f" && mkdir -p {logs}/verifier && chmod 777 {logs}/verifier",
    )
    command, script = f"{folder}/test.sh", b""
    if tests:
        with reading_task_files():
            script = read_script(tests["test.sh"])
        await sandbox.upload({**tests, "test.sh": script}, folder)
    await _as_root(sandbox, f"chmod +x {command}")
    # Only a script that reads its own output gets it in a file, where a flood would fill the disk.
    if _STDOUT_FILE.encode() in script:
        return f"{command} >{logs}/verifier/{_STDOUT_FILE} 2>&1; cat {logs}/verifier/{_STDOUT_FILE}"
    return command


async def _as_root(sandbox: Sandbox, command: str) -> None:
    script = f"PATH=/usr/bin:/bin:$PATH; {command}"
    done = await sandbox.run(script, timeout_s=HOUSEKEEPING_TIMEOUT_S, user="root", max_output_bytes=400)
    if done.exit_code != 0:
        await sandbox.check_disk()
        raise SandboxDamaged(done.output.strip())


def _failed_download(log: str) -> str | None:
    """Many test scripts first install their tools, and write a reward of 0 if they cannot."""
    if _TESTS_RAN.search(log):
        return None
    tool_is_missing = _TOOL_MISSING.search(log)
    for line in log.splitlines():
        failed = _UV_FAILED.search(line) or (tool_is_missing and _DOWNLOAD_FAILED.search(line))
        # A server inside the sandbox may be the very thing that the agent had to start.
        if failed and not _LOCAL_SERVER.search(line):
            return one_line(line)[:300]
    return None


async def _read_reward(sandbox: Sandbox, log: str) -> Grade:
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
class CollectedArtifacts:
    archive: bytes
    members: list[str]
    """Each artifact's path from the root, whether the agent made it or not."""


async def collect_artifacts(sandbox: Sandbox, config: TaskConfig) -> CollectedArtifacts:
    """Raises SandboxDamaged if they cannot be packed."""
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
    await _copy_artifacts(sandbox, steps)
    try:
        packed = await sandbox.download(archive, MAX_ARTIFACT_BYTES)
    except ValueError:
        raise SandboxDamaged(f"The artifacts are past the limit of {MAX_ARTIFACT_BYTES:,} bytes.") from None
    if packed is None:
        raise SandboxDamaged("The artifacts were packed, but could not be read.")
    return CollectedArtifacts(packed, members)


async def deliver_artifacts(sandbox: Sandbox, collected: CollectedArtifacts) -> None:
    """Puts each artifact where it was. A folder replaces the verifier's own, so that deletions carry over."""
    await sandbox.upload({_ARCHIVE: collected.archive}, sandbox.locate("/logs"))
    archive = sandbox.locate(f"/logs/{_ARCHIVE}")
    steps = [f"cd {sandbox.locate('/')} || exit"]
    for member in map(quote, collected.members):
        present = f"[ -d {member} ] && tar -tf {archive} {member} >/dev/null 2>&1"
        steps.append(f"if {present}; then find {member} -mindepth 1 -delete; fi")
    await _copy_artifacts(sandbox, [*steps, f"tar -xpf {archive} && rm {archive}"])


async def _copy_artifacts(sandbox: Sandbox, steps: list[str]) -> None:
    done = await sandbox.run("\n".join(steps), timeout_s=_COPY_TIMEOUT_S, user="root", max_output_bytes=1000)
    if done.exit_code != 0:
        await sandbox.check_disk()
        raise SandboxDamaged(f"The artifacts could not be copied: {done.output.strip()}")
