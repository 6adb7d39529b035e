"""Every built-in method, killed at random, ends as it would have, with a ledger that fits the bill."""

import dataclasses
import types

import pytest

from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods.registry import BUILT_IN
from tests.engine.test_giving import REMEMBERS, plays
from tests.support.chaos import survive
from tests.support.model import write_stream
from tests.support.reading_agent import describe

pytestmark = [pytest.mark.bubblewrap, pytest.mark.real_sandbox]


def test_kills_and_faults_change_no_decision_and_lose_no_token(tmp_path):
    assert survive(tmp_path, "srn", seed=1, kills=3, sandbox="bubblewrap").kills >= 1


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("method", BUILT_IN)
def test_every_method_survives_kills_across_two_updates(tmp_path, method):
    options = {"limit": 5, "sandbox": "bubblewrap"} | _needs(method, tmp_path)
    assert survive(tmp_path, method, seed=2, kills=4, **options).kills >= 2
    run = open_run(tmp_path / "rough.rsitax")
    assert bool(run.spend.tax.tokens) is (method not in ("static", "fixed")), (
        "its updates were put to the test"
    )


def _needs(method, folder):
    """What a method must have to run, or to do any work on so short a stream."""
    if method == "fixed":
        (folder / "AGENTS.md").write_text("Read the handbook first.")
        return {"state": folder / "AGENTS.md"}
    if method == "agent-memory":
        plays(script := types.SimpleNamespace(), by_job=REMEMBERS)
        return {
            "agent": describe(folder),
            "stream": write_stream(folder, len(REMEMBERS)),
            "model": lambda request, **fields: dataclasses.replace(script.answer(request), **fields),
        }
    if method == "gepa":
        return {"set": "rollouts=6"}
    return {"thrift": {"set": "cap=400%"}, "gepa": {"set": "rollouts=8"}}.get(method, {})
