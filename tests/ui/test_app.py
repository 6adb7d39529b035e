import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from rsitax_tui import ui
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import data_folder
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.ui.app import RsitaxApp
from rsitax_tui.ui.keys import keymap
from rsitax_tui.ui.main import conclude
from tests.support.journals import write_hostile
from tests.support.screens import SMALL, using
from tests.ui.scenes import EVOSKILL, catch_jobs, play, saved, trio, write_settings, writing

JOB = Job(runs=(Start(spec=RunSpec()),))


async def test_help_and_the_palette():
    async with using(SMALL, runs=trio()) as user:
        await user.sees("SRN")
        await user.press("?")
        await user.matches("shell/help")
        await user.press("?", "ctrl+p")
        await user.matches("shell/palette")
        await user.press(*"libr", "enter")
        await user.sees("[5 Runs]")


async def test_the_palette_runs_what_was_typed_ahead_and_closes_like_a_dialog():
    async with using(SMALL, runs=trio()) as user:
        await user.sees("SRN")
        for key in ("escape", "ctrl+c"):
            await user.press(":")
            await user.sees("Copy as Markdown")
            await user.press(key)
            await user.until(lambda: "Copy as Markdown" not in user.text)
        await user.press(":")
        await user.sees("Copy as Markdown")
        for key in (*"libr", "enter"):
            user.app.press(key)
        await user.sees("[5 Runs]")


async def test_tabs_and_hints_are_clickable():
    async with using(runs=trio()) as user:
        await user.sees("enter open")
        await user.click("s sort")
        await user.sees("by accuracy")
        await user.click("5 Runs")
        await user.click("/ filter")
        await user.sees("seed=N")


async def test_keys_are_remapped_in_use_and_in_the_hints():
    write_settings('[keys]\nSort = "z"\nruns = "F5, comma"\nquit = "Ctrl+X"\n')
    async with using(runs=trio()) as user:
        await user.sees("z sort", "f5 Runs")
        await user.press("s", "q", "5")
        assert "by accuracy" not in user.text
        await user.press("z")
        await user.sees("by accuracy")
        await user.press(",")
        await user.sees("[f5 Runs]")


@pytest.mark.parametrize(
    ("remapped", "message"),
    [
        ({"paws": "z"}, "Did you mean 'pause'"),
        ({"pause": "x"}, "'x' would mean both pause and stop"),
        ({"pause": "Esc"}, "'escape' would mean both"),
        ({"pause": "hyper z"}, "is not a key"),
        ({"pause": ""}, "is not a key"),
    ],
)
def test_a_wrong_key_is_named(remapped, message):
    with pytest.raises(InputError, match=message):
        keymap(remapped, "settings.toml")


async def test_the_screenshot_is_a_whole_picture_and_hostile_text_stays_text(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runs = [write_hostile(tmp_path / f"{number}.rsitax").path for number in range(2)]
    async with using(runs=runs) as user:
        await user.sees("<script>")
        await user.press("S", "S")
        await user.until(lambda: len(list(tmp_path.glob("*.svg"))) == 2)
    first, _ = tmp_path.glob("*.svg")
    picture = ElementTree.parse(first).getroot()
    words = "".join(picture.itertext())
    assert "SIMULATED" in words and "<script>" in words
    assert not picture.findall(".//{*}script")
    without_comments = re.sub(r"<!--.*?-->", "", first.read_text(encoding="utf-8"))
    assert re.findall(r"https?:[^\"]*", without_comments) == ["http://www.w3.org/2000/svg"]


async def test_export_writes_each_format_and_never_overwrites(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.json").write_text("mine")
    async with using(SMALL, runs=trio()) as user:
        await user.sees("SRN")
        await user.press("e")
        await user.matches("shell/export")
        await user.press("G", "k", "enter")
        await user.type("taken.json")
        await user.press("enter")
        await user.sees("Choose another")
        await user.press("escape")
        for down, suffix in ((0, "html"), *enumerate(("md", "csv", "tex", "json", "svg"), start=3)):
            await user.press("e", *"j" * down, "enter", "enter")
            file = tmp_path / f"comparison.{suffix}"
            await user.until(
                lambda file=file: file.exists() and "simulated" in file.read_text("utf-8").lower()
            )
    assert len(json.loads((tmp_path / "comparison.json").read_text())["runs"]) == 3
    assert (tmp_path / "taken.json").read_text() == "mine"


async def test_export_offers_the_figures_and_one_table(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    async with using(SMALL, runs=trio()) as user:
        await user.sees("SRN")
        await user.press("e", "j", "j", "enter")
        await user.sees("Which table?")
        await user.press("enter", "enter")
        await user.sees("Saved")
        table = (tmp_path / "comparison-runs.tex").read_text()
        assert table.count(r"\begin{tabular}") == 1 and "(simulated)" in table and "EvoSkill" in table
        await user.press("e", "j", "enter", "enter")
        await user.until((tmp_path / "comparison-figures" / "tax-breakdown.svg").exists)
    assert (tmp_path / "comparison-figures" / "accuracy-against-cost.pdf").read_bytes().startswith(b"%PDF")


async def test_one_run_also_exports_its_state_and_trajectories(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    saved("one", "EvoSkill", EVOSKILL)
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("finished")
        await user.press("e", "G", "enter", "down")
        await user.type("v9")
        await user.press("enter")
        await user.sees("no state 'v9'")
        await user.press("escape", "e", "G", "enter", "enter")
        await user.until((tmp_path / "one-state" / "SKILL.md").exists)
        await user.press("e", "G", "k", "enter", "enter")
        await user.until(lambda: len(list(tmp_path.glob("one-atif/*.json"))) == 16)
        await user.press("e", "G", "k", "k", "enter", "enter")
        await user.until((tmp_path / "one-files" / "AGENTS.md").exists)


async def test_a_job_that_cannot_start_ends_as_its_message(monkeypatch):
    catch_jobs(monkeypatch, "Unknown stream 'x'.")
    app = RsitaxApp(JOB)
    await app.run_async(headless=True)
    with pytest.raises(InputError, match="Unknown stream 'x'"):
        conclude(app)


async def test_a_paid_job_from_the_command_line_is_asked_for_a_budget_only_if_it_has_none(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-123456")
    jobs, job = catch_jobs(monkeypatch), Job(runs=(Start(spec=RunSpec(backbone="gpt-6-luna")),))
    async with using(SMALL, job=job) as user:
        await user.sees("Confirm a budget")
        await user.press("escape")
    assert (jobs, conclude(user.app)) == ([], 130)
    await RsitaxApp(limited := job.model_copy(update={"max_usd": 1})).run_async(headless=True)
    assert jobs == [limited]


@pytest.mark.parametrize(
    ("status", "cause", "code"),
    [("finished", None, 0), ("failed", "backbone", 1), ("stopped", "budget", 3), ("stopped", "user", 130)],
)
async def test_the_exit_status_and_the_way_back(monkeypatch, capsys, status, cause, code):
    path = saved("abc123", "SRN", "1101", status, {"cause": cause}, tasks=4)
    catch_jobs(monkeypatch, [path])
    async with using(SMALL, job=JOB) as user:
        await user.sees("[1 Live]")
        await user.press("q")
    assert conclude(user.app) == code
    said = capsys.readouterr().out
    assert str(path) in said and "SIMULATED" in said and "rsitax-tui open abc123" in said
    assert ("rsitax-tui resume abc123" in said) == (code != 0)


async def test_quitting_with_a_live_run_asks(capsys):
    with writing("abc123", "SRN") as file, file:
        play(file, "11")
        async with using(SMALL, runs=[file.path, saved("other", "Static", "10", tasks=2)]) as user:
            await user.sees("SRN")
            await user.press("ctrl+c")
            await user.matches("shell/quit")
            await user.press("escape")
            assert user.app.is_running
            await user.press("q", "enter")
        assert conclude(user.app) == 0
    assert "Attach: rsitax-tui open abc123\n" in capsys.readouterr().out


async def test_an_unexpected_error_leaves_a_log_and_shows_no_local_variable(monkeypatch, capsys):
    def fail(screen):
        held = "sk-" + "CANARY123"
        raise RuntimeError(f"broke at {len(held)}")

    monkeypatch.setattr("rsitax_tui.ui.launcher.screen.load_catalog", lambda: fail(None))
    app = RsitaxApp()
    await app.run_async(headless=True)
    assert conclude(app) == 1
    (log,) = (data_folder() / "logs").iterdir()
    shown = "".join(capsys.readouterr())
    assert "broke at 12" in shown and str(log) in shown and "Traceback" not in shown
    assert "in fail" in log.read_text()
    assert "sk-CANARY123" not in shown + log.read_text()


def test_every_worker_starts_through_in_background():
    """Handed a coroutine, a worker that is cancelled early makes Python print a warning."""
    sources = Path(ui.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "run_worker(" in path.read_text(encoding="utf-8")] == ["base.py"]
