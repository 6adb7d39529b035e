"""The baseline that the user chose holds in every view and export."""

import json

from tests.support.screens import using
from tests.ui.scenes import trio


async def test_compare_exports_and_copies_against_the_chosen_baseline(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    async with using(runs=trio()) as user:
        await user.sees("EvoSkill against Static")
        await user.press("k", "space", "j")
        await user.sees("EvoSkill against SRN")
        await user.press("y")
        assert "EvoSkill against SRN" in user.app.clipboard and "against Static" not in user.app.clipboard
        await user.press("e", "enter", "enter")
        await user.sees("Saved", "comparison.html")
        await user.press("e", "G", "k", "enter", "enter")
        await user.sees("Saved", "comparison.json")
    page = (tmp_path / "comparison.html").read_text(encoding="utf-8")
    assert "EvoSkill against SRN" in page and "against Static" not in page
    verdicts = json.loads((tmp_path / "comparison.json").read_text())["verdicts"]
    assert [verdict["label"] for verdict in verdicts] == ["Static", "EvoSkill"]
