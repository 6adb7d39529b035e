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


async def test_a_runs_own_view_and_its_export_follow_compare_and_compare_follows_them(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    static, _, evoskill = runs = trio()
    async with using(runs=runs) as user:
        await user.sees("EvoSkill against Static")
        await user.press("enter", "4")
        await user.sees("[4 Tax]", "against Static")
        await user.press("6")
        await user.sees("[6 Compare]", "EvoSkill against Static")
        await user.press("k", "space", "j", "enter", "4")
        await user.sees("[4 Tax]", "against SRN")
        await user.press("e")
        await user.sees("Export 1 run")
        await user.press("j", "j", "j", "enter", "enter")
        await user.sees("Saved")
        assert "EvoSkill against SRN" in (tmp_path / f"{evoskill.stem}.md").read_text(encoding="utf-8")
        await user.press("space")
        await user.sees("Baseline for the verdict")
        await user.press("enter", "6")
        await user.sees("[6 Compare]", "EvoSkill against Static")
        assert user.app.baseline == static


async def test_in_a_race_of_several_seeds_each_run_meets_the_chosen_method_on_its_own_seed():
    first, second = trio("a"), trio("b", seed=1)
    async with using(runs=[*first, *second]) as user:
        await user.sees("EvoSkill against Static")
        await user.press("k", "space", "o", "G")
        await user.sees("EvoSkill against SRN · 2 seeds")
        await user.press("enter", "4")
        await user.sees("[4 Tax]", "against SRN · 2 seeds")
        assert user.app.screen.path == second[2]
