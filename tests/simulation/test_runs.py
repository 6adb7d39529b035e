"""Whole simulated runs: they repeat exactly, and each chain starts afresh."""

import re
import shutil
from pathlib import Path

import pytest

from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from tests.simulation.bundled import SCRIPTS, TASKS
from tests.support.methods import METHODS, quick
from tests.support.runs import report, results, simulate, slow_except


@pytest.mark.parametrize("method", slow_except(METHODS, "srn", "reasoning-bank"))
@pytest.mark.real_sandbox
async def test_parallelism_changes_no_outcome_decision_or_token(method, tmp_path):
    spec = {**quick(method), "sandbox": "host", "limit": 3, "window": 2}
    serial, parallel = [await simulate(tmp_path, parallel=parallel, **spec) for parallel in (1, 4)]
    assert results(serial) == results(parallel)
    assert report(serial)["tokens"] == report(parallel)["tokens"]


@pytest.mark.slow
async def test_what_one_chain_learned_is_gone_in_the_next(fix_luck, tmp_path):
    fix_luck()
    run = open_run(await simulate(tmp_path, stream="repo-mini", method="srn", sandbox="host"))
    assert [task.solved for task in run.tasks] == ([False] * 4 + [True] * 2) * 2
    # The first chain's note had this lesson, and the second chain fails for want of it.
    assert SCRIPTS["tally-tip"].lesson == SCRIPTS["timespan-clock"].lesson
    first, second = [Journal(run.path).state(update.version.state)["note.md"] for update in run.updates]
    assert "In tally-" in first
    assert "tally" not in second


async def test_the_manuals_script_plays_and_teaches(fix_luck, tmp_path):
    fix_luck()
    manual = (Path(__file__).parents[2] / "docs/methods.md").read_text(encoding="utf-8")
    for name in ("one", "two"):
        task = shutil.copytree(TASKS["count-errors"].simulation_script.parent, tmp_path / "stream" / name)
        (task / "simulation.toml").write_text(
            re.search(r"(?s)```toml\n(.*?)```", manual)[1], encoding="utf-8"
        )
        (task / "tests/test.sh").write_text(
            '#!/bin/bash\necho $(($(cat count.txt) == 160)) > "$LOGS_DIR/verifier/reward.txt"\n'
        )
    run = open_run(await simulate(tmp_path, stream=str(tmp_path / "stream"), sandbox="host", window=1))
    assert [task.solved for task in run.tasks] == [False, True]
