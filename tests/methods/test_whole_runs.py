"""The methods under the real engine, on the simulated backbone."""

import re
import shutil
from itertools import cycle
from pathlib import Path

import pytest

import rsitax_tui.methods
from rsitax_tui.backbones.simulated import odds
from rsitax_tui.ledger.diagnostics import all_reliefs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.exports import export_state
from tests.support.runs import report, results, simulate, slow_except

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/own-method.md").read_text(encoding="utf-8")


@pytest.fixture
def able_but_careless(monkeypatch):
    """It fails until it is taught, and what it writes is sound."""
    monkeypatch.setattr(odds, "QUALITY", {"sound": 1})
    monkeypatch.setattr(odds, "CAREFUL_UNTAUGHT", 0)
    monkeypatch.setattr(odds, "CAREFUL_TAUGHT", 1)


@pytest.mark.parametrize(
    "method", slow_except(["reasoning-bank", "evoskill", "meta-harness", "rrsi"], "reasoning-bank")
)
async def test_the_what_if_is_what_relief_then_saves(tmp_path, method):
    # With these seeds, every method's first update has something to skip. Meta-Harness's candidate must lose.
    seed = {"meta-harness": 0, "evoskill": 3}.get(method, 2)
    spec = {"method": method, "limit": 6 if method == "reasoning-bank" else 5, "seed": seed}
    published = await simulate(tmp_path, **spec, parallel=1)
    relieved = await simulate(tmp_path, **spec, relief=True)
    saved = report(published)["tokens"]["tax"] - report(relieved)["tokens"]["tax"]
    assert saved == all_reliefs(open_run(published)).spend.tokens > 0
    # A memory that is extracted later makes its version of the state later.
    assert [task | {"version": None} for task in report(relieved)["tasks"]] == [
        task | {"version": None} for task in report(published)["tasks"]
    ]
    if method != "reasoning-bank":
        assert results(relieved)["states"] == results(published)["states"]


@pytest.mark.slow
async def test_thrift_makes_both_choices_under_its_cap(tmp_path, able_but_careless, monkeypatch):
    monkeypatch.setattr(odds, "CAREFUL_TAUGHT", 0.5)
    sources = cycle(["count-errors", "sum-invoices"])
    for number in range(16):
        shutil.copytree(
            ROOT / "streams/terminal-mini/tasks" / next(sources), tmp_path / f"tasks/job-{number:02}"
        )
    parameters = {"cap": "90%", "support": "2"}
    path = await simulate(
        tmp_path,
        stream=str(tmp_path / "tasks"),
        method="thrift",
        window=2,
        parameters=parameters,
        sandbox="host",
    )
    run = open_run(path)
    decisions = [decision for update in run.updates for decision in update.decisions]
    assert {decision.facts.get("choice") for decision in decisions} >= {"keep", "note"}
    for update in run.updates:
        tax = sum(earlier.spend.tokens for earlier in run.updates[: update.number])
        assert tax <= 0.9 * sum(task.spend.tokens for task in run.tasks[: update.after])


@pytest.mark.parametrize(
    "method", slow_except(["reasoning-bank", "evoskill", "meta-harness"], "reasoning-bank")
)
async def test_an_exported_state_reaches_the_agent_of_a_frozen_run(tmp_path, able_but_careless, method):
    learned = open_run(await simulate(tmp_path, method=method, limit=2, window=1))
    export_state(learned, learned.updates[0].version.state, tmp_path / "state")
    frozen = report(
        await simulate(tmp_path, method=method, limit=1, state=str(tmp_path / "state"), freeze=True)
    )
    assert (learned.tasks[0].solved, frozen["solved"]) == (False, 1)
    assert frozen["tokens"]["write"] == frozen["tokens"]["verify"] == 0


async def test_the_manuals_own_method_runs(tmp_path, able_but_careless):
    (tmp_path / "tips.py").write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    path = await simulate(tmp_path, method=f"{tmp_path}/tips.py:TestedTips", limit=2, window=1)
    assert results(path)["decisions"] == [("main/tip 1", "deployed", "count-errors passed with it.")]
    stages = {stage["stage"]: stage for stage in report(path)["stages"]}
    assert all(stages[name]["tokens"] > stages[name]["unused"] == 0 for name in ("write_tip", "test_tip"))


def test_the_manual_names_the_whole_public_interface():
    assert [name for name in rsitax_tui.methods.__all__ if f"`{name}`" not in MANUAL] == []
