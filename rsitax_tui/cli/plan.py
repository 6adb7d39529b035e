"""`plan`."""

import argparse
import json
from math import ceil

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.inference import NOISE_LEVEL
from rsitax_tui.ledger.power import DISAGREEMENT, MOST_SEEDS, POWER, SPREAD, Goal
from rsitax_tui.streams.catalog import summarize

_SMALLEST_GAIN = 0.001
_MOST_ARMS = 1000
_ASSUMPTIONS = """Each seed is one run of each method and of Static. Repeats of a task count as
one task, so seeds only thin out luck. This assumes that two runs disagree on
{disagreement:g}% of the tasks (--disagreement), and that a learning method's gain
differs by {spread:g} points from chain to chain (--spread).
To see what one seed would cost, use run --dry-run."""


def plan(args: argparse.Namespace) -> int:
    gain = _share(args.gain, "--gain", _SMALLEST_GAIN, 1)
    power = _share(args.power or POWER, "--power", 0.5, 0.999)
    disagreement = _share(args.disagreement or max(DISAGREEMENT, gain), "--disagreement", gain, 1)
    spread = _share(args.spread or SPREAD, "--spread", 0, 1)
    if not 1 <= args.arms <= _MOST_ARMS:
        raise InputError(f"--arms takes a number from 1 to {_MOST_ARMS:,}, not {args.arms}.")
    name, length, chains = _shape(args.stream)

    goal = Goal(gain, disagreement, power, args.arms)
    tasks, seeds, learning_chains = goal.tasks(), goal.seeds(length), goal.chains(length / chains, spread)
    learning_seeds = seeds and max(seeds, ceil(learning_chains / chains))
    if args.format == "json":
        assumed = {"level": NOISE_LEVEL, "arms": args.arms, "disagreement": disagreement, "spread": spread}
        learning_tasks = (learning_seeds or ceil(learning_chains / chains)) * length
        learning = {"chains": learning_chains, "seeds": learning_seeds, "tasks": learning_tasks}
        stream = {"name": name, "tasks": length, "chains": chains}
        found = {"tasks": tasks, "seeds": seeds, "learning": learning, "stream": stream}
        print(json.dumps({"format": 1, "gain": gain, "power": power, **found, **assumed}, indent=2))
        return 0
    shape = f"{name or 'a stream'} of {counted(length, 'task')} in {counted(chains, 'chain')}"
    print(f"To show a gain of {gain * 100:g} points {power * 100:g}% of the time, on {shape}:\n")
    fixed, learner = f"{counted(tasks, 'different task')}", counted(learning_chains, "chain")
    if seeds and learning_seeds:
        fixed += f", or {seeds} seeds of these" if seeds > 1 else ", so one seed will do"
        learner += f", and on this stream {counted(learning_seeds, 'seed')}"
    print(f"  A fixed file or frozen state needs {fixed}.\n  A learning method needs {learner}.")
    if not seeds:
        fewest = counted(goal.tasks(MOST_SEEDS), "different task")
        print(f"  This stream is too short: even {MOST_SEEDS} seeds need {fewest}.")
    print()
    print(_ASSUMPTIONS.format(disagreement=disagreement * 100, spread=spread * 100))
    return 0


def _shape(stream: str | None) -> tuple[str | None, int, int]:
    """A stream's name, tasks and chains."""
    if stream is None:
        return None, 100, 1
    summary = summarize(stream)
    return one_line(summary.name), summary.tasks, len(summary.chains)


def _share(given: str | float, flag: str, least: float, most: float) -> float:
    text = str(given).strip()
    try:
        share = round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 12)
    except ValueError:
        share = -1
    if not least <= share <= most:
        limits = f"{least:g} to {most:g}, or from {least * 100:g}% to {most * 100:g}%"
        raise InputError(f"{flag} takes a share from {limits}, not '{text}'.")
    return share
