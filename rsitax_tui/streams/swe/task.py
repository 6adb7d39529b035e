"""One SWE-Chain-Evo task: a snapshot of a repository to work in, and the patch that comes out of it."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.job_shell import COULD_NOT_RUN, KILLED
from rsitax_tui.sandboxes.protocol import Progress, Provider, Sandbox, SandboxSpec
from rsitax_tui.streams.manifest import Source
from rsitax_tui.streams.protocol import Grade, Task
from rsitax_tui.streams.swe.containers import AGENT_TIMEOUT_S, CONDA_BIN, agent_container, as_root, script
from rsitax_tui.streams.swe.grader import Grader, patch_bytes
from rsitax_tui.streams.swe.images import ensure_image
from rsitax_tui.streams.swe.instance import Instance, Repair, archive_path, known_repairs

MAX_PATCH_BYTES = 32 * 1024 * 1024

_SPARE = "/logs/.snapshot"
_PREAMBLE = """\
The repository {repo} is checked out in /testbed. Change it so that it does what the text below asks for.
There is no network. When you finish, your changes to the repository are graded by tests that you cannot see.

"""


class SweTask(Task):
    portable = False
    gpus = 0
    network = False
    agent_timeout_s = AGENT_TIMEOUT_S
    agent_user = "root"
    simulation_script = None

    def __init__(self, instance: Instance, images: Source | None) -> None:
        self._instance, self._images = instance, images
        self._repair = known_repairs().get(instance.instance_id, Repair())
        self._grader = Grader(instance, self._repair)
        self._path: str | None = None
        self.name = instance.instance_id
        self.instruction = _PREAMBLE.format(repo=instance.repo) + instance.problem_statement
        self.notes = (
            (f"'{self.name}' is graded with a repair: {self._repair.why}",) if self._repair.why else ()
        )

    @cached_property
    def digest(self) -> str:
        whole = ascii((self.instruction, self._instance.model_dump(), self._repair.model_dump()))
        return hashlib.sha256(whole.encode()).hexdigest()[:16]

    @property
    def environment(self) -> SandboxSpec:
        return agent_container(self._instance.image)

    def was_edited(self) -> bool:
        """Its file was read whole at the start, so a later edit changes nothing."""
        return False

    async def start(
        self, provider: Provider, progress: Progress, mounts: Mapping[str, Path] | None = None
    ) -> Sandbox:
        image = self._instance.image
        if self._images:
            await ensure_image(image, self._images, archive_path(self._instance), provider, progress)
        if self._path is None:
            self._path = await self._path_with_conda(provider, progress)
        spec = replace(agent_container(image, self._path), mounts=mounts or {})
        sandbox = await provider.start(spec, progress)
        try:
            progress("removing later history from the repository")
            base, spare, root = self._instance.raw.base_commit, sandbox.locate(_SPARE), sandbox.locate("/")
            done = await as_root(sandbox, script("snapshot.sh"), BASE=base, SPARE=spare, ROOT=root)
            if done.exit_code != 0:
                failure = Outage if done.exit_code in (None, COULD_NOT_RUN, KILLED) else InputError
                raise failure(f"Could not reset /testbed of {image} to {base[:8]}: {one_line(done.output)}")
        except BaseException:
            await sandbox.close()
            raise
        return sandbox

    async def solve(self, sandbox: Sandbox) -> bool:
        if not self._instance.raw.patch:
            return False
        folder = sandbox.locate("/solution")
        await sandbox.upload({"reference.patch": patch_bytes(self._instance.raw.patch)}, folder)
        done = await as_root(sandbox, f"git apply --whitespace=nowarn {folder}/reference.patch")
        if done.exit_code != 0:
            raise InputError(f"The reference patch does not apply: {one_line(done.output)}")
        return True

    async def grade(self, sandbox: Sandbox, provider: Provider, progress: Progress) -> Grade:
        await sandbox.check_disk()
        file = sandbox.locate("/logs/solver.patch")
        done = await as_root(sandbox, script("diff.sh"), SPARE=sandbox.locate(_SPARE), PATCH=file)
        try:
            patch = await sandbox.download(file, MAX_PATCH_BYTES) if done.exit_code == 0 else None
        except ValueError:
            return Grade(None, "", f"The solver's patch is past the limit of {MAX_PATCH_BYTES:,} bytes.")
        if patch is None:
            return Grade(None, done.output, "No patch could be taken from the repository.")
        await sandbox.close()
        return await self._grader.grade(patch, provider, progress)

    async def _path_with_conda(self, provider: Provider, progress: Progress) -> str:
        """Empty without conda. A container's PATH is set before it starts, so another is asked first."""
        sandbox = await provider.start(agent_container(self._instance.image), progress)
        try:
            done = await as_root(sandbox, f'[ -d {CONDA_BIN} ] && printf %s "{CONDA_BIN}:$PATH"')
        finally:
            await sandbox.close()
        if done.exit_code not in (0, 1):
            raise Outage(f"The new sandbox runs no commands. {one_line(done.output)}".rstrip())
        return done.output if done.exit_code == 0 else ""
