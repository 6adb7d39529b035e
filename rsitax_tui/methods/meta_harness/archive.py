"""Every attempt so far, as the files that the proposer reads."""

from collections.abc import Callable, Sequence

from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.core.text import one_line
from rsitax_tui.methods import Attempt, Lab
from rsitax_tui.methods.toolkit.harnesses import by_trace_path, results_table, trace_files
from rsitax_tui.methods.toolkit.prompts import slug

_ROWS_SHOWN = 8
_SUMMARY_CHARACTERS = 200


class Archive:
    def __init__(self) -> None:
        self.files: dict[str, str | Callable[[], str]] = {}
        self._rows: list[dict[str, str]] = []

    def add(self, name: str, source: str | None, idea: str, account: str = "") -> None:
        if source is not None:
            self.files[f"{_folder(name)}/{HARNESS_FILE}"] = source
        self.files[f"{_folder(name)}/summary.md"] = f"# {name}\n\n{account or idea}\n"
        self._rows.append({"harness": name, "result": "", "idea": one_line(idea)[:_SUMMARY_CHARACTERS]})

    def add_runs(self, name: str, update: int, attempts: Sequence[Attempt]) -> None:
        traces = by_trace_path(f"{_folder(name)}/update-{update}", attempts)
        self.files |= trace_files(traces)
        self._append(name, f"## Runs in update {update}\n\n{results_table(traces.items()) or 'None.'}")

    def conclude(self, name: str, result: str, reason: str) -> None:
        """For the attempt that was added last."""
        self._rows[-1]["result"] = result
        self._append(name, f"## Verdict\n\n{reason}")

    def history(self) -> str:
        return "\n".join(
            f"- {_folder(row['harness'])}/: {row['result']}. {row['idea']}" for row in self._rows
        )

    def show(self, lab: Lab) -> None:
        rows = [
            {"harness": row["harness"], "result": row["result"]} for row in self._rows[::-1][:_ROWS_SHOWN]
        ]
        lab.show("Latest in the archive", rows)

    def _append(self, name: str, section: str) -> None:
        path = f"{_folder(name)}/summary.md"
        self.files[path] = f"{self.files[path]}\n{section}\n"


def _folder(name: str) -> str:
    return f"archive/{slug(name)}"
