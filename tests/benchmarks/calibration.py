"""How often verdicts and choices are wrong, and the power of plans and ablations.

The figures are in docs/contributing/figures.md.

python -m tests.benchmarks.calibration [RACES] [verdicts | choices | ablations]
"""

import sys
from dataclasses import replace

from rsitax_tui.ledger.power import SPREAD, Goal
from tests.support.trials import Design, ablations, choices, power, rates

_ALL_OR_NOTHING = Design(89, seeds=5, learns=True, spread=0.15, all_or_nothing=True)
_SIX_ARMS = Design(12, 5, arms=6, learns=True, spread=0.25, all_or_nothing=True)
ALIKE = {
    "A file, 24 tasks": Design(24),
    "A file, 100 tasks": Design(100),
    "Six identical arms, 100 tasks": Design(100, arms=6),
    "A look after each of 100 tasks": Design(100, watched=True),
    "10 tasks over 8 seeds, gains differing by 14 points between tasks": Design(
        10, seeds=8, task_spread=0.14
    ),
    "The same, by 25 points": Design(10, seeds=8, task_spread=0.25),
    "Learning, 5 chains of 12, differing by 10 points": Design(12, 5, learns=True, spread=0.1),
    "The same, six arms": Design(12, 5, arms=6, learns=True, spread=0.1),
    "Learning, 7 chains of 15, differing by 20 points": Design(15, 7, learns=True, spread=0.2),
    "All or nothing (15 points either way), 3 chains of 89": replace(_ALL_OR_NOTHING, seeds=3),
    "The same, 5 chains": _ALL_OR_NOTHING,
    "The same, 8 chains": replace(_ALL_OR_NOTHING, seeds=8),
    "Six such arms, 5 chains of 12": replace(_ALL_OR_NOTHING, length=12, chains=5, seeds=1, arms=6),
    "The same, 25 points either way": _SIX_ARMS,
    "20 tasks, heavy-tailed costs in both arms": Design(20, cost_noise=(1.5, 1.5)),
    "The same, in one arm": Design(20, cost_noise=(1.5, 0.4)),
    "20 tasks, one rollout in 20 of one arm costs tenfold": Design(20, runaways=0.05),
    "The same, 60 tasks": Design(60, runaways=0.05),
    "Six arms of all or nothing (25 points either way), 8 chains of 12": replace(_SIX_ARMS, chains=8),
    "The same, 9 chains": replace(_SIX_ARMS, chains=9),
}
CHOICES = {
    "10 points better": Design(0, gain=0.1),
    "10 points worse": Design(0, gain=-0.1),
    "5 points better": Design(0, gain=0.05),
    "5 points worse": Design(0, gain=-0.05),
    "The same": Design(0),
    "As accurate, and 20% cheaper": Design(0, cost=0.8),
    "10 points better, with heavy-tailed costs": Design(0, gain=0.1, cost_noise=(1.5, 1.5)),
    "10 points worse, and only its costs are heavy-tailed": Design(0, gain=-0.1, cost_noise=(1.5, 0.4)),
}
PARTS, WORTH = 12, 0.1
# The last has a fifth of the first one's rollouts.
ABLATIONS = (
    ("A run without each part", PARTS + 1, 380),
    ("Random halves", 2, 380),
    ("Random halves", 2, 494),
)


def planned(gain):
    """Each design that `plan` advises for this gain, with its description."""
    goal = Goal(gain)
    yield f"{goal.tasks()} tasks", Design(goal.tasks(), gain=gain)
    tasks = goal.tasks(seeds=3)
    yield f"{tasks} tasks over 3 seeds", Design(tasks, seeds=3, gain=gain, fixes_tasks=True)
    for length in (15, 89):
        chains = goal.chains(length)
        yield f"{chains} chains of {length}", Design(length, chains, learns=True, gain=gain, spread=SPREAD)


def show_verdicts(count):
    print(f"{count} races a row, or a third as many if watched. Every arm equals its baseline on average.")
    print("| Race | Gain claimed | Cost claimed | Pays |")
    for seed, (name, design) in enumerate(ALIKE.items()):
        # A watched race is judged once for each of its tasks, which takes that much longer.
        seen = rates(design, count // 3 if design.watched else count, seed)
        print(f"| {name} | {seen['gain']:.1%} | {seen['cost']:.1%} | {seen['pays']:.1%} |", flush=True)

    print("\n| True saving | Tasks | Found |")
    for saving, tasks in ((0.5, 20), (0.5, 40), (0.2, 60), (0.2, 250)):
        found = rates(Design(tasks, cost=1 - saving), count // 2)["cost"]
        print(f"| {saving:.0%} | {tasks} | {found:.1%} |", flush=True)

    print("\n| Gain | Planned | Power |")
    for gain in (0.05, 0.10, 0.20):
        for name, design in planned(gain):
            print(f"| {gain * 100:.0f} points | {name} | {power(design, count // 2):.1%} |", flush=True)


def show_choices(count):
    print("\n| The file is | File chosen | Wrong, with no warning | Mean tasks | Gain or loss claimed |")
    for seed, (name, design) in enumerate(CHOICES.items(), start=1):
        seen = choices(design, count, seed)
        chosen = f"{seen['method']:.1%} | {seen['misleading']:.1%}"
        print(f"| {name} | {chosen} | {seen['tasks']:.0f} | {seen['gain']:.1%} |", flush=True)


def show_ablations(count):
    print(f"\nOne of {PARTS} parts is worth {WORTH * 100:.0f} points.")
    print("| Design | Tasks | Rollouts | Found | Any false finding |")
    for name, runs, tasks in ABLATIONS:
        seen = ablations(tasks, PARTS, WORTH, count, by_halves=runs == 2)
        print(
            f"| {name} | {tasks} | {runs * tasks:,} | {seen['power']:.1%} | {seen['false']:.1%} |", flush=True
        )


if __name__ == "__main__":
    tables = {"verdicts": show_verdicts, "choices": show_choices, "ablations": show_ablations}
    for name in sys.argv[2:] or tables:
        tables[name](int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
