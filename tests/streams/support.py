"""Small tasks and repositories, made on the spot."""

import os
import shutil
import subprocess
import sys

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.streams.checking import started
from rsitax_tui.streams.loading import load_stream

PORTABLE = "[metadata]\nportable = true\n"
IMAGE = '[environment]\ndocker_image = "python:3.12-slim"\n'
REWARDS = '"${LOGS_DIR:-/logs}/verifier"'
PYTEST = (
    f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -B -m pytest "
    "-c /dev/null --rootdir=. -p no:cacheprovider"
)

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def write_files(folder, files):
    """None removes a file."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink(missing_ok=True)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def rewarding(condition):
    return f"if {condition}; then echo 1; else echo 0; fi > {REWARDS}/reward.txt"


def write_task(folder, config=PORTABLE, test=None, solution="touch done", files=None):
    parts = {
        "task.toml": config,
        "instruction.md": "Create the file done.\n",
        "tests/test.sh": f"#!/bin/bash\n{test or rewarding('[ -f done ]')}\n",
        "solution/solve.sh": solution and f"#!/bin/bash\n{solution}\n",
    }
    return write_files(folder, parts | (files or {}))


def load(stream, **options):
    return load_stream(RunSpec(stream=str(stream), **options))


def names(stream, **options):
    return [task.name for task in load(stream, **options).tasks]


def refusal(stream, **options):
    with pytest.raises(InputError) as caught:
        load(stream, **options)
    return str(caught.value)


def quiet(line):
    pass


async def graded(task, provider, agent=None):
    """The grade after the commands of `agent`, or after the reference solution."""
    async with started(task, provider, quiet) as sandbox:
        if agent is None:
            assert await task.solve(sandbox)
        else:
            done = await sandbox.run(agent, timeout_s=120, user=task.agent_user)
            assert done.exit_code == 0, done.output
        return await task.grade(sandbox, provider, quiet)


def streams(capsys, *arguments):
    """The exit status of `rsitax-tui streams ...`, and all that it printed."""
    status = main(["streams", *map(str, arguments)])
    return status, "".join(capsys.readouterr())


def git(folder, *arguments):
    who = {
        f"GIT_{role}_{part}": "test@localhost"
        for role in ("AUTHOR", "COMMITTER")
        for part in ("NAME", "EMAIL")
    }
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **who}
    return subprocess.run(
        ["git", *arguments], cwd=folder, env=env, check=True, capture_output=True
    ).stdout.decode()


def commit(folder, message, files):
    write_files(folder, files)
    if not (folder / ".git").exists():
        git(folder, "init", "-q", "--template=")
    git(folder, "add", "-Af")
    git(folder, "commit", "-q", "--allow-empty-message", "-m", message)
    return git(folder, "rev-parse", "HEAD").strip()
