"""The containers of a task, and the scripts that run in them."""

from dataclasses import replace
from pathlib import Path
from shlex import quote

from rsitax_tui.sandboxes.protocol import Completed, Sandbox, SandboxSpec

CPUS = 2
MEMORY_MB = 8192
AGENT_TIMEOUT_S = 7200
TESTS_TIMEOUT_S = 600
CONDA_BIN = "/opt/miniconda3/envs/testbed/bin"

_SCRIPT_TIMEOUT_S = 900
_ACTIVATE = f"[ ! -d {CONDA_BIN} ] || . /opt/miniconda3/bin/activate testbed"


def grading_container(image: str, *, network: bool = False) -> SandboxSpec:
    """The benchmark's authors grade with no limit on CPUs or memory."""
    return SandboxSpec(image=image, workdir="/testbed", network=network, entrypoint=())


def agent_container(image: str, path: str = "") -> SandboxSpec:
    env = {"PATH": path} if path else {}
    return replace(grading_container(image), cpus=CPUS, memory_mb=MEMORY_MB, env=env)


def script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def in_login_shell(command: str) -> str:
    """Some profiles replace PATH, and so lose the tools that the image put on it."""
    inner = f'PATH=$PATH:$IMAGE_PATH; {_ACTIVATE}; cd "$REPOSITORY"\n{command}'
    return f"IMAGE_PATH=$PATH REPOSITORY=$PWD bash -lc {quote(inner)}"


async def as_root(sandbox: Sandbox, command: str, **env: str) -> Completed:
    """Raises Outage if the command fails on a full disk."""
    done = await sandbox.run(
        command, timeout_s=_SCRIPT_TIMEOUT_S, user="root", env=env, max_output_bytes=4000
    )
    if done.exit_code != 0:
        await sandbox.check_disk()
    return done
