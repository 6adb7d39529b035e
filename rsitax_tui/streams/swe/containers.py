"""The containers of a task, and the scripts that run in them."""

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


def container(image: str, *, network: bool = False, path: str | None = None) -> SandboxSpec:
    return SandboxSpec(
        image=image,
        workdir="/testbed",
        cpus=CPUS,
        memory_mb=MEMORY_MB,
        network=network,
        env={"PATH": path} if path else {},
        keep_entrypoint=False,
    )


def script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def in_login_shell(command: str) -> str:
    """Some profiles replace PATH, and so lose the tools that the image put on it."""
    inner = f'PATH=$PATH:$IMAGE_PATH; {_ACTIVATE}; cd "$REPOSITORY"\n{command}'
    return f"IMAGE_PATH=$PATH REPOSITORY=$PWD bash -lc {quote(inner)}"


async def as_root(sandbox: Sandbox, command: str, **env: str) -> Completed:
    return await sandbox.run(
        command, timeout_s=_SCRIPT_TIMEOUT_S, user="root", env=env, max_output_bytes=4000
    )
