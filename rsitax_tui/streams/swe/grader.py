"""Grades a patch in a fresh container of the task's original image."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from rsitax_tui.core.errors import Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.job_shell import COULD_NOT_RUN, KILLED
from rsitax_tui.sandboxes.protocol import Progress, Provider, Sandbox, SandboxDamaged
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.protocol import MAX_LOG_BYTES, Grade
from rsitax_tui.streams.swe import containers
from rsitax_tui.streams.swe.containers import as_root, grading_container, in_login_shell, script
from rsitax_tui.streams.swe.instance import Instance, Repair
from rsitax_tui.streams.swe.testlogs import Status, full_ids, may_be_damaged, read_statuses

MAX_TEST_OUTPUT_BYTES = 128 * 1024 * 1024
MAX_MODULE_BYTES = 1024**3

_DOES_NOT_APPLY = 3
_NOT_FOUND = 127
_NAMED_AT_MOST = 20
_NO_NETWORK = re.compile(r"dial tcp|i/o timeout|connection reset|TLS handshake|: (?:429|5\d\d) ")
_MODULE_MISSING = re.compile(
    r'/@v/[^\s"]{1,200}": (?:dial tcp|proxyconnect)|module lookup disabled by GOPROXY'
)
_MODULES = "modules.tar"


class _GradedEarly(Exception):
    """The grade is known before any test's status is."""

    def __init__(self, grade: Grade) -> None:
        self.grade = grade


class Grader:
    def __init__(self, instance: Instance, repair: Repair) -> None:
        self._instance, self._repair = instance, repair
        self._required = list(dict.fromkeys([*instance.fail_to_pass, *instance.pass_to_pass]))
        self._passed_by_reference: dict[str, Status] | None = None

    async def grade(self, patch: bytes, provider: Provider, progress: Progress) -> Grade:
        try:
            log = await self._test(patch, provider, progress)
        except _GradedEarly as early:
            return early.grade
        statuses = await in_thread(lambda: read_statuses(log))
        unmet = [name for name in self._required if statuses.get(name) is not Status.PASSED]
        damaged = {name for name in unmet if name not in statuses and may_be_damaged(name)}
        known = statuses.keys()
        # The reference is run only when what the damaged ids mean decides the reward.
        if unmet and len(damaged) == len(unmet):
            try:
                known = (await self._reference_passes(provider, progress)).keys()
            except _GradedEarly as early:
                return Grade(
                    None, early.grade.log, "The reference patch, which completes cut ids, did not run."
                )
        unmet = [
            name for name in unmet if not (name in damaged and _all_passed(full_ids(name, known), statuses))
        ]
        return Grade(0.0 if unmet else 1.0, f"{_shortened(log)}\n{self._verdict(unmet, statuses)}")

    async def _reference_passes(self, provider: Provider, progress: Progress) -> dict[str, Status]:
        if self._passed_by_reference is None:
            progress("running the reference patch, to complete test ids that were published cut")
            log = await self._test(patch_bytes(self._instance.raw.patch), provider, progress)
            statuses = await in_thread(lambda: read_statuses(log))
            self._passed_by_reference = {name: one for name, one in statuses.items() if one is Status.PASSED}
        return self._passed_by_reference

    def _verdict(self, unmet: list[str], statuses: Mapping[str, Status]) -> str:
        lines = [f"{len(self._required) - len(unmet):,} of {len(self._required):,} required tests passed."]
        for name in unmet[:_NAMED_AT_MOST]:
            lines.append(f"  {statuses[name].name.lower() if name in statuses else 'missing'}: {name}")
        return "\n".join(lines) + "\n"

    async def _test(self, patch: bytes, provider: Provider, progress: Progress) -> str:
        async with self._patched(patch, provider, progress) as sandbox:
            log = await self._run_commands(sandbox)
            if self._instance.raw.language.strip().lower() != "go" or not _MODULE_MISSING.search(log):
                return log
            progress("downloading Go modules that the image lacks")
            await sandbox.upload(
                {_MODULES: await self._modules(patch, provider, progress)}, sandbox.locate("/tests")
            )
            cache = '"$(go env GOMODCACHE)/cache/download"'
            unpack = f"mkdir -p {cache} && tar -xf {sandbox.locate('/tests')}/{_MODULES} -C {cache}"
            done = await as_root(sandbox, in_login_shell(unpack))
            if done.exit_code != 0:
                raise Outage(f"Could not unpack Go modules for the tests: {one_line(done.output)}")
            return await self._run_commands(sandbox)

    @asynccontextmanager
    async def _patched(
        self, patch: bytes, provider: Provider, progress: Progress, *, network: bool = False
    ) -> AsyncIterator[Sandbox]:
        raw = self._instance.raw
        sandbox = await provider.start(grading_container(self._instance.image, network=network), progress)
        try:
            folder = sandbox.locate("/tests")
            await sandbox.upload({"solver.patch": patch, "tests.patch": patch_bytes(raw.test_patch)}, folder)
            done = await as_root(sandbox, script("apply.sh"), BASE=raw.base_commit, PATCHES=folder)
            if done.exit_code == _DOES_NOT_APPLY:
                raise _GradedEarly(Grade(0.0, done.output))
            if done.exit_code == 0 and self._repair.before_tests:
                done = await as_root(sandbox, f"set -euo pipefail\n{self._repair.before_tests}")
            if done.exit_code != 0:
                raise _GradedEarly(
                    Grade(None, done.output, "The repository could not be made ready for the tests.")
                )
            yield sandbox
        except SandboxDamaged as error:
            raise _GradedEarly(Grade(None, "", f"The tests could not be set up. {error}")) from None
        finally:
            await sandbox.close()

    async def _run_commands(self, sandbox: Sandbox) -> str:
        limit_s = containers.TESTS_TIMEOUT_S
        now = asyncio.get_running_loop().time
        ends, log, cut_short = now() + limit_s, "", ""
        for command in [*self._instance.raw.test_cmds, *self._repair.more_commands]:
            done = await sandbox.run(
                in_login_shell(command),
                timeout_s=ends - now(),
                user="root",
                max_output_bytes=max(MAX_TEST_OUTPUT_BYTES - len(log), MAX_LOG_BYTES),
            )
            log += f"{done.output}\n"
            if done.exit_code != 0:
                await sandbox.check_disk()
            if done.exit_code is None:
                raise _GradedEarly(
                    Grade(None, _shortened(log), f"The tests reached their time limit of {limit_s} s.")
                )
            if done.exit_code in (COULD_NOT_RUN, _NOT_FOUND, KILLED):
                cause = (
                    "was killed, often for lack of memory" if done.exit_code == KILLED else "could not run"
                )
                cut_short = f"A test command {cause}."
        # Tests that never ran must not count as failed.
        if cut_short and not (await in_thread(lambda: read_statuses(log))).keys() >= set(self._required):
            raise _GradedEarly(Grade(None, _shortened(log), cut_short))
        return log

    async def _modules(self, patch: bytes, provider: Provider, progress: Progress) -> bytes:
        """From a container that has a network, and in which no test runs."""
        async with self._patched(patch, provider, progress, network=True) as sandbox:
            archive = sandbox.locate(f"/tests/{_MODULES}")
            done = await as_root(sandbox, in_login_shell(script("modules.sh")), ARCHIVE=archive)
            if done.exit_code is None or (done.exit_code and _NO_NETWORK.search(done.output)):
                raise Outage(f"Could not download Go modules for the tests: {one_line(done.output)[-300:]}")
            try:
                if done.exit_code == 0 and (modules := await sandbox.download(archive, MAX_MODULE_BYTES)):
                    return modules
            except ValueError as error:
                raise _GradedEarly(
                    Grade(None, done.output, f"The Go modules are too large: {error}")
                ) from None
            raise _GradedEarly(Grade(None, done.output, "Go modules that the tests need are not to be had."))


def patch_bytes(patch: str) -> bytes:
    """git calls a patch corrupt when its last line end was trimmed."""
    return (patch if patch.endswith("\n") or not patch else f"{patch}\n").encode(errors="surrogateescape")


def _all_passed(names: list[str], statuses: Mapping[str, Status]) -> bool:
    return bool(names) and all(statuses.get(name) is Status.PASSED for name in names)


def _shortened(log: str) -> str:
    half = MAX_LOG_BYTES // 2
    omitted = len(log) - 2 * half
    return log if omitted <= 0 else f"{log[:half]}\n[{omitted:,} characters omitted]\n{log[-half:]}"
