"""What an earlier release stored opens whole. The files in format-*/ are never regenerated."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from rsitax_tui.core.settings import load_settings
from rsitax_tui.journal.events import CallEnded
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from tests.support.runs import report
from tests.support.screens import using

HERE = Path(__file__).parent
RUNS = sorted(HERE.glob("format-*/*.rsitax"))


def contents(path):
    """A digest of every request and every version of the state."""
    journal = Journal(path)
    requests = [
        journal.request(event.call) for *_, event in journal.entries() if isinstance(event, CallEnded)
    ]
    states = [dict(journal.state(version.state)) for version in open_run(path).versions]
    return hashlib.sha256(json.dumps([requests, states], sort_keys=True).encode()).hexdigest()


def within(found, stored):
    """`found` without the keys that later releases have added."""
    if isinstance(found, dict) and isinstance(stored, dict):
        return {key: within(found[key], stored[key]) for key in stored.keys() & found.keys()}
    if isinstance(found, list) and isinstance(stored, list) and len(found) == len(stored):
        return list(map(within, found, stored))
    return found


@pytest.fixture(params=RUNS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def stored(request):
    return request.param


@pytest.fixture
def copy(stored, tmp_path):
    return Path(shutil.copy(stored, tmp_path))


def test_there_are_runs_to_open():
    assert len(RUNS) >= 8


def test_a_stored_run_reports_what_it_did_and_is_not_changed(stored, copy):
    expected = json.loads(stored.with_suffix(".json").read_text(encoding="utf-8"))
    assert within(report(copy), expected["report"]) == expected["report"]
    assert contents(copy) == expected["contents"]
    assert copy.read_bytes() == stored.read_bytes()


@pytest.mark.parametrize(
    "stored",
    [pytest.param(path, marks=[] if path.stem == "evoskill" else pytest.mark.slow) for path in RUNS],
    ids=lambda path: path.stem,
)
async def test_a_stored_run_opens_in_every_view(copy):
    async with using(runs=[copy]) as user:
        for key, words in {"2": "count-errors", "3": "v0", "4": "What the tax bought"}.items():
            await user.press(key)
            await user.sees(words)


async def test_stored_settings_and_themes_take_effect(home):
    shutil.copytree(HERE / "format-1/settings", home / "settings")
    settings = load_settings()
    assert (settings.retry_attempts, settings.prices["openai/my-local"].output) == (3, 2)
    async with using() as user:
        assert user.app.current_theme.background.upper() == "#1B1D2B"
        await user.press("f5")
        await user.sees("[f5 Runs]")
