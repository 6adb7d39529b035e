"""How often verdicts are wrong, and whether `plan` reaches its power. The figures are in docs/verdicts.md.

python -m tests.benchmarks.calibration [RACES]
"""

import sys

from rsitax_tui.ledger.inference import ASSUMED_SPREAD
from rsitax_tui.ledger.power import chains_needed, tasks_needed
from tests.support.trials import ACCURACY, Design, power, rates

GAIN = 0.10
DESIGNS = [
    (24, 1, 0, False),
    (89, 1, 0, False),
    (16, 4, 0, False),
    (24, 1, 0, True),
    (24, 1, 0.10, True),
    (89, 1, 0.05, True),
    (89, 1, 0.10, True),
    (89, 1, 0.20, True),
    (48, 2, 0.10, True),
    (48, 3, 0.10, True),
    (48, 3, 0.20, True),
    (16, 4, 0.10, True),
    (15, 7, 0, True),
    (15, 7, 0.10, True),
    (15, 7, 0.20, True),
]


def main(count):
    print(f"{count} races a figure. Coverage is for a true gain of {GAIN:.0%} that just pays for itself.")
    print("| Learns | Chains | Spread | Different | Pays | Pays if even | Gain covered | Saving covered |")
    for seed, (length, chains, spread, learns) in enumerate(DESIGNS):
        alike = rates(Design(length, chains, 0, spread, learns), count, 2 * seed)
        even = rates(Design(length, chains, GAIN, spread, learns, 1 + GAIN / ACCURACY), count, 2 * seed + 1)
        shares = (
            alike["different"],
            alike["pays"],
            even["pays"],
            even["gain covered"],
            even["saving covered"],
        )
        design = f"{'yes' if learns else 'no'} | {chains} of {length} | {spread * 100:.0f}"
        print(f"| {design} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)

    print("\n| Gain | Planned | Power |")
    for gain in (0.05, 0.10, 0.20):
        tasks = tasks_needed(gain)
        found = power(Design(tasks, gain=gain, learns=False), count // 2)
        print(f"| {gain:.0%} | {tasks} tasks, no learning | {found:.1%} |")
        for length in (15, 89):
            chains = chains_needed(gain, length, ASSUMED_SPREAD)
            found = power(Design(length, chains, gain, ASSUMED_SPREAD), count // 2)
            print(f"| {gain:.0%} | {chains} chains of {length} | {found:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
