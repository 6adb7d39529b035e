"""The user's own checks of an agent's work.

Each command runs in a fresh sandbox of the task, which is then thrown away. So it sees no hidden test and no
file that we placed, and nothing that it does can reach the agent, the grade or another check.
"""

from dataclasses import dataclass

from rsitax_tui.core.categories import Category
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.loop.work import pack_work, unpack_work
from rsitax_tui.engine.recorder import OpenStep
from rsitax_tui.journal.events import CheckResult, Progressed
from rsitax_tui.sandboxes.protocol import Completed, Progress, Sandbox, SandboxDamaged
from rsitax_tui.streams.protocol import Task

CHECK_TIMEOUT_S = 600

_LOG_BYTES = 32 * 1024
_SHOWN_CHARACTERS = 200


@dataclass
class Checking:
    """The checks of one rollout. One that cannot run has no result, and never costs the rollout."""

    context: RunContext
    task: Task
    step: OpenStep
    progress: Progress
    _work: bytes | None = None
    _problem: str = ""

    @property
    def _commands(self) -> dict[str, str]:
        """A method's re-runs have none."""
        return self.context.spec.checks if self.step.started.category is Category.TASK else {}

    async def copy_work(self, sandbox: Sandbox) -> None:
        """Call it once our files are taken back, and before the hidden tests are put in."""
        if self._commands:
            try:
                self._work = await pack_work(sandbox)
            except SandboxDamaged as error:
                self._problem = f"The agent's work could not be copied. {error}"

    async def results(self) -> dict[str, CheckResult]:
        results = {}
        for name, command in self._commands.items():
            passed, log = await self._result(command)
            if passed is None:
                text = f"The check {name} does not count in {self.task.name}. {one_line(log)}"
                self.context.recorder.append(Progressed(step=self.step.id, text=text[:_SHOWN_CHARACTERS]))
            results[name] = CheckResult(passed=passed, log=self.context.recorder.writer.put_text(log))
        return results

    async def _result(self, command: str) -> tuple[bool | None, str]:
        if self._work is None:
            return None, self._problem
        try:
            untouched = await self._run(command, None)
            if untouched.exit_code != 0:
                return None, f"It fails on the untouched task.\n{_log_of(untouched)}"
            done = await self._run(command, self._work)
        except (Outage, OSError, InputError) as error:
            return None, f"It could not be run. {error}"
        return done.exit_code == 0, _log_of(done)

    async def _run(self, command: str, work: bytes | None) -> Completed:
        sandbox = await self.task.start(self.context.pool.provider, self.progress)
        try:
            if work is not None:
                await unpack_work(sandbox, work)
            return await sandbox.run(
                command, timeout_s=CHECK_TIMEOUT_S, user=self.task.agent_user, max_output_bytes=_LOG_BYTES
            )
        finally:
            await sandbox.close()


def _log_of(done: Completed) -> str:
    if done.exit_code is None:
        return f"It reached its time limit of {CHECK_TIMEOUT_S:g} s.\n{done.output}"
    return done.output
