"""One Harbor task: its sandbox, its reference solution and its verifier."""

import asyncio
import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.protocol import (
    PYTHON_IMAGE,
    Progress,
    Provider,
    Sandbox,
    SandboxDamaged,
    SandboxSpec,
)
from rsitax_tui.streams.harbor.compose import COMPOSE_FILE, ComposeFile
from rsitax_tui.streams.harbor.config import (
    Environment,
    Healthcheck,
    TaskConfig,
    filled,
    ignored_keys,
    lacking_variables,
    read_config,
)
from rsitax_tui.streams.harbor.files import (
    context_files,
    files_to_upload,
    read_instruction,
    read_script,
    script_fingerprint,
)
from rsitax_tui.streams.harbor.grading import (
    HOUSEKEEPING_TIMEOUT_S,
    collect_artifacts,
    deliver_artifacts,
    run_tests,
)
from rsitax_tui.streams.listing import TASK_FILE
from rsitax_tui.streams.protocol import Grade, Task, Unsupported


class HarborTask(Task):
    def __init__(self, folder: Path, allowed: Collection[str] = (), *, pinned: bool = False) -> None:
        """`allowed` names the host variables that it may have. A `pinned` task goes by its folder's name."""
        config = read_config(folder / TASK_FILE, pinned=pinned)
        self._folder, self._config, self._allowed, self._pinned = folder, config, allowed, pinned
        self._checked_files: list[tuple[Path, int, int]] | None = None
        self.name = config.task.name if config.task and not pinned else folder.name
        tables = (config.environment.env, config.verifier.env, config.verifier_environment.env)
        lacking = [need for table in tables for need in lacking_variables(table, allowed)]
        self._refuse([*_unsupported_features(config, folder), *lacking])
        self._compose = None
        if (folder / "environment" / COMPOSE_FILE).exists():
            self._compose = ComposeFile(folder / "environment", config.environment, allowed)
            self._refuse(self._compose.unsupported)
        self.instruction = read_instruction(folder)
        self.portable = config.metadata.portable
        self.gpus = config.environment.gpus or config.verifier_environment.gpus or 0
        self.network = config.agent_network == "public"
        self.agent_timeout_s = config.agent.timeout_sec
        self.agent_user = config.agent.user
        ignored = ", ".join(ignored_keys(config))
        self.notes = (f"'{self.name}' has keys in {TASK_FILE} with no effect: {ignored}.",) if ignored else ()
        script = folder / "simulation.toml"
        self.simulation_script = script if script.is_file() else None
        self._tests = files_to_upload(folder / "tests", folder)
        self._solution = files_to_upload(folder / "solution", folder)
        copied = (path for path in self._solution if path.startswith("files/"))
        self.solution_paths = frozenset(path.removeprefix("files/") for path in copied)
        self._image_holds_tests: bool | None = False if self.portable else None
        self._check_complete()

    @cached_property
    def digest(self) -> str:
        config = self._config.model_dump_json(exclude={"metadata", "task", "solution"}, exclude_defaults=True)
        digest = hashlib.sha256(f"{config}\0{self.portable}\0{self.instruction}".encode())
        for file in [*context_files(self._folder / "environment"), *self._tests.values()]:
            digest.update(f"\0{file.relative_to(self._folder)}\0".encode(errors="replace"))
            digest.update(self._fingerprint(file))
        return digest.hexdigest()[:16]

    @property
    def environment(self) -> SandboxSpec:
        return self._with_compose(self._spec(self._config.environment, network=self.network))

    def was_edited(self) -> bool:
        try:
            stats = [(file, file.lstat()) for file in context_files(self._folder)]
            files = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats]
            # Reading every file is slow, so it is done only when a name, size or date has changed.
            if files != self._checked_files:
                if HarborTask(self._folder, self._allowed, pinned=self._pinned).digest != self.digest:
                    return True
                self._checked_files = files
        except (InputError, FileNotFoundError):
            return True
        return False

    async def start(
        self, provider: Provider, progress: Progress, mounts: Mapping[str, Path] | None = None
    ) -> Sandbox:
        sandbox = await provider.start(replace(self.environment, mounts=mounts or {}), progress)
        try:
            await self._copy_task_files(sandbox, provider)
            if check := self._config.environment.healthcheck:
                await _wait_until_healthy(sandbox, check, progress)
            if self._image_holds_tests is None:
                found = await sandbox.run("[ -e /tests ]", timeout_s=HOUSEKEEPING_TIMEOUT_S, user="root")
                if found.exit_code not in (0, 1):
                    raise Outage(f"The new sandbox runs no commands. {one_line(found.output)}".rstrip())
                self._image_holds_tests = found.exit_code == 0
        except BaseException:
            await sandbox.close()
            raise
        return sandbox

    async def solve(self, sandbox: Sandbox) -> bool:
        if "solve.sh" not in self._solution:
            return False
        table = self._config.solution.env
        self._refuse(list(lacking_variables(table, self._allowed)))
        folder = sandbox.locate("/solution")
        await sandbox.upload({**self._solution, "solve.sh": read_script(self._solution["solve.sh"])}, folder)
        await sandbox.run(f"chmod +x {folder}/solve.sh", timeout_s=HOUSEKEEPING_TIMEOUT_S, user="root")
        env = {"DEBIAN_FRONTEND": "noninteractive", **filled(table, self._allowed)}
        await sandbox.run(f"{folder}/solve.sh", timeout_s=self.agent_timeout_s, user=self.agent_user, env=env)
        return True

    async def grade(self, sandbox: Sandbox, provider: Provider, progress: Progress) -> Grade:
        try:
            if self._config.verifier.separate:
                return await self._grade_elsewhere(sandbox, provider, progress)
            return await self._run_tests(sandbox, self._tests, keep_present=bool(self._image_holds_tests))
        except SandboxDamaged as error:
            return Grade(None, "", f"The tests could not be set up. {error}")

    def _refuse(self, needs: list[str]) -> None:
        if needs:
            raise Unsupported(self.name, needs)

    def _check_complete(self) -> None:
        named = self._config.environment.docker_image or (self._compose and self._compose.names_an_image)
        if not (self.portable or named or self._context("environment")):
            raise InputError(
                f"{self._folder} has no environment/Dockerfile, and its {TASK_FILE} names no docker_image."
            )
        if "test.sh" not in self._tests and not self._verifier_has_own_image:
            raise InputError(
                f"{self._folder / 'tests' / 'test.sh'}: no such file, so the task has no verifier."
            )

    def _context(self, name: str) -> Path | None:
        return self._folder / name if (self._folder / name / "Dockerfile").is_file() else None

    @property
    def _verifier_has_own_image(self) -> bool:
        verifier = self._config.verifier
        named = verifier.environment and verifier.environment.docker_image
        return verifier.separate and bool(named or self._context("tests"))

    def _fingerprint(self, file: Path) -> bytes:
        if file == self._tests.get("test.sh"):
            return script_fingerprint(read_script(file))
        if file.is_symlink() and not file.is_relative_to(self._folder / "tests"):
            return bytes(file.readlink())
        try:
            with file.open("rb") as content:
                return hashlib.file_digest(content, "sha256").digest()
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}.") from None

    def _spec(self, environment: Environment, *, network: bool) -> SandboxSpec:
        context = self._context("environment")
        image = self._config.environment.docker_image or (None if context else PYTHON_IMAGE)
        return SandboxSpec(
            image=image,
            build_context=None if image else context,
            build_timeout_s=environment.build_timeout_sec,
            portable_files=self._folder / "environment" / "files" if self.portable else None,
            workdir=environment.workdir or ("/app" if self.portable and not context else None),
            cpus=environment.cpus,
            memory_mb=environment.memory_mb,
            gpus=environment.gpus or 0,
            network=network,
            env=filled(environment.env, self._allowed),
            # Bundled tasks and those of `from-git` are ours, and expect git to be usable.
            git_identity=self.portable or hasattr(self._config.metadata, "commit"),
        )

    def _with_compose(self, spec: SandboxSpec) -> SandboxSpec:
        return self._compose.applied_to(spec) if self._compose else spec

    async def _copy_task_files(self, sandbox: Sandbox, provider: Provider) -> None:
        """With no Dockerfile to copy them, the task's files go into the working directory."""
        if provider.name != "docker" or self._context("environment") or self._compose:
            return
        folder = self._folder / "environment" / ("files" if self.portable else "")
        try:
            if files := files_to_upload(folder, self._folder):
                await sandbox.upload(files, sandbox.workdir)
        except OSError as error:
            raise Outage(str(error)) from None

    async def _grade_elsewhere(self, sandbox: Sandbox, provider: Provider, progress: Progress) -> Grade:
        await sandbox.check_disk()
        artifacts = await collect_artifacts(sandbox, self._config)
        await sandbox.close()
        environment, own_image = self._config.verifier_environment, self._verifier_has_own_image
        spec = self._spec(environment, network=self._config.verifier_network == "public")
        if own_image:
            image = environment.docker_image if self._config.verifier.environment else None
            spec = replace(spec, image=image, build_context=None if image else self._context("tests"))
        else:
            spec = self._with_compose(spec)
        verifier = await provider.start(spec, progress)
        try:
            if not own_image:
                await self._copy_task_files(verifier, provider)
            await deliver_artifacts(verifier, artifacts)
            in_image = own_image and provider.name == "docker"
            return await self._run_tests(verifier, {} if in_image else self._tests, keep_present=True)
        finally:
            await verifier.close()

    async def _run_tests(self, sandbox: Sandbox, tests: Mapping[str, Path], *, keep_present: bool) -> Grade:
        logs = {"LOGS_DIR": sandbox.locate("/logs")} if self.portable else {}
        env = {**logs, **filled(self._config.verifier.env, self._allowed)}
        return await run_tests(sandbox, self._config, tests, env, keep_present=keep_present)


async def _wait_until_healthy(sandbox: Sandbox, check: Healthcheck, progress: Progress) -> None:
    """As Docker counts: failures during the start period are free."""
    now = asyncio.get_running_loop().time
    grace_ends = now() + check.start_period_sec
    failures = 0
    while True:
        starting = now() < grace_ends
        done = await sandbox.run(check.command, timeout_s=check.timeout_sec, max_output_bytes=400)
        if done.exit_code == 0:
            return
        failures += not starting
        if not starting and failures >= check.retries:
            raise Outage(f"The health check `{check.command}` kept failing. {one_line(done.output)}".rstrip())
        progress(f"waiting for the health check: {one_line(check.command)}")
        await asyncio.sleep(check.start_interval_sec if starting else check.interval_sec)


def _unsupported_features(config: TaskConfig, folder: Path) -> Iterator[str]:
    environments = (config.environment, config.verifier_environment)
    networks = {config.agent_network, config.verifier_network}
    services = {part.service for part in config.artifacts} | {
        part.service for part in config.verifier.collect
    }
    if config.steps:
        yield "several steps (multi-step)"
    if services - {None, "main"}:
        yield "Docker Compose services besides 'main'"
    if config.verifier.separate and (folder / "tests" / COMPOSE_FILE).exists():
        yield "Docker Compose for its verifier"
    if any(environment.os == "windows" for environment in environments):
        yield "Windows"
    if any(environment.tpu for environment in environments):
        yield "a TPU"
    if "allowlist" in networks:
        yield "a network allow-list"
    elif len(networks) > 1 and not config.verifier.separate:
        yield "another network_mode for its verifier than for its agent, in one container"
    if config.environment.mcp_servers:
        yield "MCP servers"
    if config.environment.skills_dir:
        yield "skills of its own (skills_dir)"
    if (folder / "trajectory.json").exists():
        yield "an earlier trajectory (trajectory.json)"
