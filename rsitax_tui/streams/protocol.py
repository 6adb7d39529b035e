"""What the engine needs from a stream and its tasks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rsitax_tui.core.errors import InputError
from rsitax_tui.sandboxes.protocol import Progress, Provider, Sandbox, SandboxSpec

MAX_LOG_BYTES = 256 * 1024


class Unsupported(InputError):
    """A sound task that cannot run here."""

    def __init__(self, task: str, needs: Iterable[str]) -> None:
        super().__init__(f"'{task}' needs {' and '.join(dict.fromkeys(needs))}.")
        self.task = task


@dataclass(frozen=True)
class Grade:
    reward: float | None
    log: str
    error: str | None = None
    """Why there is no reward."""

    @property
    def solved(self) -> bool:
        return self.reward is not None and self.reward >= 1


class Task(Protocol):
    name: str
    instruction: str
    portable: bool
    gpus: int
    network: bool
    """Whether the agent may reach one."""
    notes: tuple[str, ...]
    """Sentences on what in its files has no effect here."""
    agent_timeout_s: float | None
    agent_user: str | None
    simulation_script: Path | None
    solution_paths: frozenset[str] = frozenset()
    """The files that its reference solution is known to write, from the working directory."""

    @property
    def digest(self) -> str:
        """Changes when anything that the agent or the verifier gets changes."""

    @property
    def environment(self) -> SandboxSpec:
        """What the agent's sandbox is made from."""

    def was_edited(self) -> bool:
        """Whether its files no longer match `digest`. It reads the disk, so call it in a thread."""

    async def start(
        self, provider: Provider, progress: Progress, mounts: Mapping[str, Path] | None = None
    ) -> Sandbox:
        """A fresh sandbox, ready for the agent, that holds no test and no solution.

        `mounts` are the files of an outside agent, as in `SandboxSpec`.
        """

    async def solve(self, sandbox: Sandbox) -> bool:
        """Applies the reference solution; False if there is none."""

    async def grade(self, sandbox: Sandbox, provider: Provider, progress: Progress) -> Grade:
        """May close `sandbox`, where the tests run in another one."""


@dataclass(frozen=True)
class Chain:
    name: str
    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class Stream:
    name: str
    description: str
    source: str
    """What loads this stream again from any working directory: a bundled name or an absolute path."""
    chains: tuple[Chain, ...]
    chain_history: bool = False
    rules_change_with: str | None = None
    """The name of the first task under changed rules."""
    departures: tuple[str, ...] = ()
    """Sentences on how this differs from the paper's protocol, or on which tasks were skipped."""

    @property
    def tasks(self) -> list[Task]:
        return [task for chain in self.chains for task in chain.tasks]
