"""One budget for the runs of a race or a sweep, however they are later resumed.

Each run records the caps and the names of the others' files. What is left is always worked out from
what those files say was spent, so a kill loses nothing.
"""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import dollars, short_count
from rsitax_tui.core.options import CAPS
from rsitax_tui.engine.gateway.budget import Budget
from rsitax_tui.engine.history import History
from rsitax_tui.journal.events import Event, Spend, ValueRecorded
from rsitax_tui.journal.layout import SUFFIX
from rsitax_tui.journal.lock import log_of
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import Follower

_KEY = "shared budget"


class SharedBudget(BaseModel):
    model_config = ConfigDict(frozen=True)

    max_tokens: int | None = None
    max_usd: float | None = None
    runs: frozenset[Path] = frozenset()
    folder: Path | None = None
    """A sweep's. Every run in it counts, also those of earlier and later sweeps."""
    is_default: bool = False
    """Nobody asked for it, so it follows the settings, and any cap that is given takes its place."""

    @classmethod
    def of(cls, history: History) -> "SharedBudget":
        if not (recorded := history.values.get(_KEY)):
            return cls()
        stored, path = cls.model_validate(recorded.value), history.journal.path
        runs = frozenset([path, *((path.parent / other).resolve() for other in stored.runs)])
        return stored.model_copy(update={"runs": runs, "folder": stored.folder and path.parent})

    @property
    def has_cap(self) -> bool:
        return self.max_tokens is not None or self.max_usd is not None

    @property
    def announcement(self) -> str | None:
        """What a user who gave no budget is told at the start."""
        if not (self.is_default and self.has_cap):
            return None
        caps = {"--max-usd": dollars(self.max_usd)} if self.max_usd else {}
        caps |= {"--max-tokens": f"{short_count(self.max_tokens)} tokens"} if self.max_tokens else {}
        shared = " for all the runs together" if len(self.runs) > 1 else ""
        flag = next(iter(caps))
        return (
            f"The default budget is {' and '.join(caps.values())}{shared}. "
            f"Change it with {flag}, or lift it with {flag} none."
        )

    def events_for(self, path: Path) -> list[Event]:
        """Paths are stored from the run's own folder, so that the runs can be moved together."""
        others = sorted(os.path.relpath(other, path.parent) for other in self.runs - {path})
        stored = self.model_dump(include={*CAPS, "is_default"})
        stored |= {"runs": others, "folder": self.folder and "."}
        return [ValueRecorded(key=_KEY, value=stored)] if self.runs else []

    def check_that_all_exist(self, path: Path) -> None:
        if self.has_cap and (missing := sorted(other for other in self.runs if not other.is_file())):
            raise InputError(
                f"{path} shares a budget with {missing[0]}, which is gone, so what is left is unknown. "
                "Put that file back, or give this run a new budget of its own with --max-tokens or --max-usd."
            )

    def open(self, hosted: Mapping[Path, History]) -> Budget:
        """`hosted` holds the runs of this process, whose spend is known without reading their files."""
        elsewhere = _SpendOnFile(self, hosted)

        def spent() -> Spend:
            here = (history.own_spend for path, history in hosted.items() if path in self.runs)
            return sum(here, elsewhere.total())

        whose = "The default" if self.is_default else "The shared"
        return Budget(spent, self.max_tokens, self.max_usd, whose, either_will_do=self.is_default)


class _SpendOnFile:
    """Of the runs that are not hosted here. Another process may be adding to any of them."""

    def __init__(self, budget: SharedBudget, hosted: Mapping[Path, History]) -> None:
        self._budget, self._hosted = budget, hosted
        self._finished: set[Path] = set()
        self._finished_spend = Spend()
        self._unfinished: dict[Path, Follower] = {}
        self._modified: dict[Path, int] = {}
        self._paths = budget.runs

    def total(self) -> Spend:
        if (folder := self._budget.folder) and self._has_changed(folder):
            self._paths = self._paths.union(folder.glob(f"*{SUFFIX}"))
        for path in self._paths - self._finished - self._hosted.keys():
            # A run that has been deleted or damaged since counts for what it had spent.
            with contextlib.suppress(InputError):
                self._look_at(path)
        return sum((follower.run.own for follower in self._unfinished.values()), self._finished_spend)

    def _look_at(self, path: Path) -> None:
        follower = self._unfinished.get(path)
        if follower is None:
            follower = self._unfinished[path] = Follower(Journal(path))
        elif log_of(path).exists() or self._has_changed(path):
            follower.poll()
        if follower.run.status == "finished":
            self._finished.add(path)
            self._finished_spend += self._unfinished.pop(path).run.own

    def _has_changed(self, path: Path) -> bool:
        """Since this was last asked. It spares a large sweep from opening every file before every call."""
        try:
            modified = path.stat().st_mtime_ns
        except OSError:
            return False
        before, self._modified[path] = self._modified.get(path), modified
        return before != modified
