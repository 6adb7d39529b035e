"""Draws a stream's chores, and writes each as a portable Harbor task."""

import json
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.text import lowered
from rsitax_tui.streams.house_rules.chores import CHANGE_NOTICE, MAX_SEED, TOOL, Chore, Workplace
from rsitax_tui.streams.house_rules.easy import EasyWorkplace
from rsitax_tui.streams.house_rules.hard import HardWorkplace
from rsitax_tui.streams.manifest import MANIFEST

MAX_TASKS = 10_000

_CHECK = Path(__file__).with_name("check.py")
_DOCKERFILE = "FROM python:3.12-slim\nWORKDIR /app\nCOPY files/ ./\n"
_TASK_TOML = """\
schema_version = "1.1"

[metadata]
difficulty = "{level}"
portable = true

[agent]
timeout_sec = 1800

[verifier]
timeout_sec = 60
"""
# A health check is the one command of a Harbor task that runs before the agent and is in no file of its.
_START_UP = """
[environment.healthcheck]
command = {command}
retries = 1
"""
_TEST = """\
#!/bin/bash
logs="${LOGS_DIR:-/logs}/verifier"
mkdir -p "$logs"
python3 -I "$(dirname "$0")/check.py" && reward=1 || reward=0
echo "$reward" >"$logs/reward.txt"
"""
_DESCRIPTIONS = {
    "easy": "Chores with conventions that no model knows in advance. For small models.",
    "hard": "Chores with conventions that interact and have exceptions. For strong models.",
}


class HouseRulesOptions(BaseModel):
    """Each field is the option of `streams make house-rules` with the same name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tasks: int = Field(default=48, gt=0, le=MAX_TASKS)
    level: Annotated[Literal["easy", "hard"], BeforeValidator(lowered)] = "easy"
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    chains: int = Field(default=1, gt=0)
    change_at: int | None = None

    @model_validator(mode="after")
    def _chains_fit(self) -> Self:
        if self.chains * self.tasks > MAX_TASKS:
            raise ValueError(f"--chains times --tasks must be at most {MAX_TASKS:,}")
        if self.seed + self.chains - 1 > MAX_SEED:
            raise ValueError(f"each chain takes the next seed, and the last seed is {MAX_SEED:,}")
        if self.chains > 1 and self.change_at is not None:
            raise ValueError("--change-at needs a stream of one chain")
        return self

    @model_validator(mode="after")
    def _change_is_inside(self) -> Self:
        if self.change_at is not None and not 2 <= self.change_at <= self.tasks:
            raise ValueError(f"--change-at must be a task from 2 to the last, which is {self.tasks}")
        return self


def make_stream(options: HouseRulesOptions, out: str) -> None:
    """Writes the whole stream or nothing. Raises InputError."""
    folder = typed_path(out).resolve()
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{out} already exists. Name a new or an empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            write_files(Path(draft), stream_files(options))
            for made in sorted(Path(draft).iterdir(), reverse=True):
                made.rename(folder / made.name)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}.") from None


def write_files(folder: Path, files: Iterable[tuple[str, str]]) -> None:
    for name, text in files:
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        if is_executable(file):
            file.chmod(0o755)


def is_executable(file: Path) -> bool:
    return file.name == TOOL or file.suffix == ".sh"


def stream_files(options: HouseRulesOptions) -> Iterator[tuple[str, str]]:
    """Each file's path and text."""
    chains = {}
    for seed in range(options.seed, options.seed + options.chains):
        chain = f"seed-{seed}" if options.chains > 1 else "main"
        chains[chain] = yield from _chain_files(options, seed, chain)
    yield MANIFEST, _manifest(options, chains)


def _chain_files(
    options: HouseRulesOptions, seed: int, chain: str
) -> Generator[tuple[str, str], None, list[str]]:
    """Yields the files of one workplace, and returns the folders of its tasks."""
    level = EasyWorkplace if options.level == "easy" else HardWorkplace
    before, after = level(seed, changed=False), level(seed, changed=True)
    random = Random(f"house-rules/{options.level}/{seed}")
    home, prefix = (f"{chain}/", f"s{seed}-") if options.chains > 1 else ("", "")
    folders = []
    kinds: list[str] = []
    for position in range(1, options.tasks + 1):
        kinds = kinds or before.next_kinds(random)
        workplace = after if options.change_at and position >= options.change_at else before
        chore = workplace.chore(kinds.pop(), random)
        if workplace is after:
            chore = replace(chore, files={**chore.files, CHANGE_NOTICE: "Some house rules have changed.\n"})
        name = f"{prefix}{position:0{len(str(options.tasks))}}-{chore.kind}"
        folders.append(folder := f"{home}tasks/{name}")
        yield from ((f"{folder}/{path}", text) for path, text in _task_files(chore, name, options.level))
    yield f"{home}oracle.md", _oracle(before, after, options.change_at)
    return folders


def _task_files(chore: Chore, name: str, level: str) -> Iterator[tuple[str, str]]:
    yield "instruction.md", f"{chore.instruction}\n"
    start_up = _START_UP.format(command=json.dumps(chore.start_up)) if chore.start_up else ""
    yield "task.toml", _TASK_TOML.format(level=level) + start_up
    yield "environment/Dockerfile", _DOCKERFILE
    yield from ((f"environment/files/{path}", text) for path, text in chore.files.items())
    yield "solution/solve.sh", "\n".join(["#!/bin/bash", "set -e", *chore.solution, ""])
    yield "tests/test.sh", _TEST
    yield "tests/check.py", _CHECK.read_text(encoding="utf-8")
    yield "tests/expected.json", json.dumps(chore.expected, indent=2) + "\n"
    yield "simulation.toml", _simulation(chore, name)


def _simulation(chore: Chore, name: str) -> str:
    """The simulated backbone tells scripts apart by their words, so each of them names its task."""
    rule = chore.rule
    return f"""\
[lesson]
name = "{rule.name}-{rule.word}"
title = "Keep the house's {rule.name} rule"
when = "a chore falls under the {rule.name} rule"
advice = {json.dumps(rule.text)}
cues = ["{rule.word}"]

[careless]
summary = "did chore {name} in the usual way, which broke a house rule"
closing = "Chore {name} is done in the usual way."

[[careless.turns]]
analysis = "Chore {name} looks like an ordinary one."
plan = "Do it in the usual way."
commands = [{json.dumps("; ".join(chore.mistake))}]

[careful]
summary = "did chore {name} by the house rules"
closing = "Chore {name} is done by the house rules."

[[careful.turns]]
analysis = "This workplace has its own rule for chore {name}."
plan = "Follow it."
commands = [{json.dumps("; ".join(chore.solution))}]
"""


def _oracle(before: Workplace, after: Workplace, change_at: int | None) -> str:
    lines = ["House rules:", *(f"- {rule.text}" for rule in before.rules)]
    if change_at:
        # One file serves the whole stream, and an agent is not told which task it has reached.
        lines += ["", f"If the working directory has a file {CHANGE_NOTICE}, these replace the rules above:"]
        lines += [f"- {rule.text}" for rule in after.rules if rule not in before.rules]
    return "\n".join(lines) + "\n"


def _manifest(options: HouseRulesOptions, chains: Mapping[str, list[str]]) -> str:
    change = f"-change-{options.change_at}" if options.change_at else ""
    last_seed = f"-to-{options.seed + options.chains - 1}" if options.chains > 1 else ""
    lines = [
        f'name = "house-rules-{options.level}-{options.seed}{last_seed}{change}"',
        f'description = "{_DESCRIPTIONS[options.level]}"',
        *([f"rules_change_at = {options.change_at}"] if options.change_at else []),
    ]
    for chain, folders in chains.items():
        lines += ["", "[[chain]]", f'name = "{chain}"', "tasks = ["]
        lines += [f'    "{folder}",' for folder in folders]
        lines.append("]")
    return "\n".join(lines) + "\n"
