"""Runs a method twice on the simulated backbone, kills and resumes the second run, and compares the two.

Each life of a run is a new process with its own hash seed, as it would be after a real crash.
"""

import difflib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path

from rsitax_tui.core.chat import text_of
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import SIMULATED, RunSpec
from rsitax_tui.engine.exits import BAD_INPUT
from rsitax_tui.journal import events
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.methods.registry import find_method, parse_parameters

TASKS, WINDOW = 7, 2

_POLL_S = 0.01
_DIFF_LINES, _LINE_CHARACTERS = 8, 100
_ADVICE = (
    "A method must depend only on its arguments. Look for a clock, a file, unseeded randomness, the order "
    "of a set, or a value that is kept outside the instance."
)


@dataclass
class ResumeCheck:
    problems: list[str] = field(default_factory=list)
    kills: int = 0
    updates: int = 0
    unreached: list[str] = field(default_factory=list)
    """Stages in which nothing was spent."""


def check_resume(spec: RunSpec, progress: Callable[[str], None]) -> ResumeCheck:
    """Of `spec`, only the method, its parameters and the stream count. Raises InputError."""
    method = find_method(spec.method)
    parse_parameters(method.cls, spec.parameters, relief=False)
    start = [
        *("run", f"--method={method.name}", f"--stream={spec.stream}", f"--backbone={SIMULATED}"),
        *(
            f"--limit={TASKS}",
            f"--window={WINDOW}",
            *map("--set={0[0]}={0[1]}".format, spec.parameters.items()),
        ),
    ]
    with tempfile.TemporaryDirectory(prefix="rsitax-check-") as folder:
        calm, rough = Path(folder, "undisturbed.rsitax"), Path(folder, "killed.rsitax")
        lives = _Lives(Path(folder, "output"))
        progress("Running it undisturbed, on the simulated backbone.")
        if status := lives.run([*start, f"--out={calm}"]):
            if status == BAD_INPUT and not calm.exists():
                raise InputError(lives.last_words())
            return ResumeCheck([f"It failed before any kill. {lives.last_words()}"])
        undisturbed = open_run(calm)
        spent = {step.started.stage for step in undisturbed.steps.values()}
        unreached = [stage.name for stage in method.cls.stages if stage.name not in spent]
        check = ResumeCheck(updates=len(undisturbed.updates), unreached=unreached)

        progress("Running it again, killing and resuming it.")
        command = [*start, f"--out={rough}"]
        for moment in _moments(Journal(calm)):
            if (ended := lives.run(command, kill_when=(rough, moment))) is not None:
                break
            check.kills, command = check.kills + 1, ["resume", str(rough)]
        else:
            ended = lives.run(command)
        if ended:
            check.problems.append(f"The second run failed. {lives.last_words()}")
        elif not check.kills:
            check.problems.append("The run ended before it could be killed, so resume was not tried.")
        if rough.exists():
            check.problems += _differences(undisturbed, open_run(rough))
    return check


@dataclass
class _Lives:
    log: Path
    _hash_seeds: Iterator[int] = field(default_factory=lambda: count(1))

    def run(self, arguments: list[str], kill_when: tuple[Path, int] | None = None) -> int | None:
        """The exit status, or None if it was killed, which it is once the file has this many events."""
        command = [sys.executable, "-P", "-m", "rsitax_tui", *arguments, "--headless"]
        env = {**os.environ, "PYTHONHASHSEED": str(next(self._hash_seeds))}
        quiet = subprocess.DEVNULL
        with (
            self.log.open("wb") as log,
            subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=log, env=env) as process,
        ):
            try:
                while process.poll() is None and not (kill_when and _has_reached(*kill_when)):
                    time.sleep(_POLL_S)
                return process.returncode
            finally:
                process.kill()

    def last_words(self) -> str:
        said = self.log.read_text(encoding="utf-8", errors="replace")
        _, found, cause = said.rpartition("rsitax-tui: ")
        return cause.partition("\nGo on")[0].strip() if found else said.strip()[-500:]


def _has_reached(path: Path, seq: int) -> bool:
    try:
        return Journal(path).last_seq() >= seq
    except InputError:
        return False  # It is not there yet.


def _moments(journal: Journal) -> list[int]:
    """The middle of the first update, and the end of the last that tasks follow. Else the run's middle."""
    outline = journal.outline()
    last_task = max(seq for seq, _, e in outline if isinstance(e, events.StepStarted) and e.update is None)
    starts = [seq for seq, _, event in outline if isinstance(event, events.UpdateStarted)]
    ends = [seq for seq, _, event in outline if isinstance(event, events.UpdateEnded) and seq < last_task]
    return [(starts[0] + ends[0]) // 2, ends[-1]] if ends else [outline[-1].seq // 2]


def _differences(undisturbed: Run, killed: Run) -> list[str]:
    """Only the first, since all that follows it differs too."""
    first, second = (dict(_what_it_did(run)) for run in (undisturbed, killed))
    unfinished = killed.status != "finished"
    for what in {**first, **second}:
        if first.get(what) != second.get(what) and (what in second or not unfinished):
            before, after = (done.get(what, "[nothing]").splitlines() for done in (first, second))
            lines = difflib.unified_diff(before, after, n=0, lineterm="")
            changed = [line for line in islice(lines, 2, None) if not line.startswith("@@")]
            heading = f"{what} differs between the undisturbed run (-) and the resumed one (+):"
            return ["\n".join([heading, *_excerpts(changed[:_DIFF_LINES])]), _ADVICE]
    return []


def _excerpts(lines: list[str]) -> Iterator[str]:
    """Long lines are shown from just before the place where they part."""
    columns = zip(*(line[1:] for line in lines), strict=False)
    shared = next((place for place, column in enumerate(columns) if len(set(column)) > 1), 0)
    start = max(shared - _LINE_CHARACTERS // 3, 0)
    for line in lines:
        yield f"  {line[0]} {'…' if start else ''}{line[1 + start :][:_LINE_CHARACTERS]}"


def _what_it_did(run: Run) -> Iterator[tuple[str, str]]:
    """Each request, state, decision and table, in order, under a name that is the same in both runs."""
    journal = Journal(run.path)
    places, told = journal.places(), dict[str, str]()
    for seq, _, event in journal.outline():
        match event:
            case events.StepStarted(kind="rollout", briefing=int(briefing), state=events.StateRef()):
                given = json.loads(journal.text(briefing))
                texts = [given["system"], given["guidance"], f"[digest {event.input_digest}]"]
                yield f"The briefing of step '{event.key}'", "\n".join(texts)
            case events.StepStarted():
                if calls := [e.seq for e in journal.details(seq) if isinstance(e.event, events.CallStarted)]:
                    request = dict(journal.request(calls[0]))
                    texts = [*map(text_of, request.pop("messages")), json.dumps(request, sort_keys=True)]
                    yield f"The request of step '{event.key}'", "\n".join(texts)
            case events.ArtifactProposed() | events.UpdateEnded():
                when = (
                    f"after update {event.update}"
                    if isinstance(event, events.UpdateEnded)
                    else f"of '{event.artifact}'"
                )
                files = journal.state(event.state).items()
                yield f"The state {when}", "\n".join(f"{path}:\n{text}" for path, text in files)
            case events.Decided() | events.TableShown():
                kind = "decided" if isinstance(event, events.Decided) else "showed"
                name = f"What it {kind} at or after task {places[seq].position}"
                said = event.model_dump_json(exclude={"update", "chain"})
                told[name] = f"{told.get(name, '')}{said}\n"
                yield name, told[name]
