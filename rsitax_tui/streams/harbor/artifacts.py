"""Carries what the agent made to a separate verifier."""

import posixpath
from shlex import join, quote

from rsitax_tui.sandboxes.protocol import Sandbox
from rsitax_tui.streams.harbor.config import Artifact, TaskConfig

MAX_ARTIFACT_BYTES = 512 * 1024 * 1024

_ARCHIVE = "rsitax-artifacts.tar"
_COPY_TIMEOUT_S = 600


async def collect_artifacts(sandbox: Sandbox, config: TaskConfig) -> bytes | None:
    """A tar archive, relative to the root. Raises ValueError past the limit."""
    for hook in config.verifier.collect:
        await sandbox.run(hook.command, timeout_s=hook.timeout_sec, user=hook.user, max_output_bytes=1000)
    archive = sandbox.locate(f"/logs/{_ARCHIVE}")
    steps = [f"command -p rm -rf {archive}"]
    for artifact in [Artifact(source="/logs/artifacts"), *config.artifacts]:
        absolute = artifact.source.startswith("/")
        path = sandbox.locate(artifact.source) if absolute else f"{sandbox.workdir}/{artifact.source}"
        member = posixpath.relpath(path, sandbox.locate("/"))
        options = [f"--exclude={pattern}" for pattern in artifact.exclude]
        add = join(["tar", "-rf", archive, *options, "-C", sandbox.locate("/"), f"./{member}"])
        steps.append(f"[ ! -e {quote(path)} ] || command -p {add}")
    await sandbox.run("\n".join(steps), timeout_s=_COPY_TIMEOUT_S, user="root", max_output_bytes=1000)
    return await sandbox.download(archive, MAX_ARTIFACT_BYTES)


async def deliver_artifacts(sandbox: Sandbox, archive: bytes) -> None:
    """Puts each artifact where it was. Raises OSError if that fails."""
    await sandbox.upload({_ARCHIVE: archive}, sandbox.locate("/logs"))
    file = sandbox.locate(f"/logs/{_ARCHIVE}")
    command = f"command -p tar -xpf {file} -C {sandbox.locate('/')} && command -p rm {file}"
    done = await sandbox.run(command, timeout_s=_COPY_TIMEOUT_S, user="root", max_output_bytes=1000)
    if done.exit_code != 0:
        raise OSError(f"The artifacts did not unpack: {done.output.strip()}")
