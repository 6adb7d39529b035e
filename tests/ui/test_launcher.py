import asyncio
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from rsitax_tui.agent.outside.catalog import AgentSummary
from rsitax_tui.backbones.catalog import BackboneSummary
from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import bundled_folder
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import demo_job
from rsitax_tui.ui.app import RsitaxApp
from rsitax_tui.ui.launcher.draft import OPTIONS, Draft, changed_options
from rsitax_tui.ui.main import show
from tests.support.screens import LARGE, SIZES, SMALL, using
from tests.ui.scenes import catch_jobs, write_settings

READY = "Race 6 methods"
TO_METHODS = ("tab", "tab")


@pytest.mark.parametrize("size", SIZES)
async def test_it_opens_on_the_demo_race(size):
    async with using(size) as user:
        await user.sees(READY, "tokens (assumed)")
        await user.matches("shell/launcher")
        await user.press("O")
        await user.matches("shell/options")


async def test_enter_on_a_first_launch_starts_the_demo_even_with_a_key(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-test-123456")
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.press("enter")
        await user.until(lambda: jobs)
    assert jobs == [demo_job()]


@pytest.mark.parametrize("size", [SMALL, (99, 40), (120, 24), LARGE])
async def test_every_layout_explains_the_tax_and_spells_out_srn(size):
    async with using(size) as user:
        await user.sees(READY, "pays a tax")
        await user.press(*TO_METHODS, "j")
        await user.sees("Simple Reflection with Notes", "It pays to write.")


@pytest.mark.parametrize("size", [SMALL, (120, 24), LARGE])
async def test_the_focused_list_shows_all_its_entries(monkeypatch, size):
    local = [BackboneSummary(f"ollama_chat/m{number}", "In your Ollama") for number in range(5)]
    monkeypatch.setattr("rsitax_tui.backbones.catalog.local_models", lambda: local)
    async with using(size) as user:
        await user.press("O")
        await user.type("7")
        await user.press("enter")
        await user.sees("seed 7", "house-rules", "terminal-bench-2.1", "a folder or stream.toml")
        await user.press("tab")
        await user.sees("● simulated", "ollama_chat/m4", "another model or server")
        await user.press("tab")
        await user.sees("[x] Static", "Agent memory", "your own file.py:Class")
        await user.press("tab")
        await user.sees("● kira", "○ pi", "your own…")


@pytest.mark.parametrize(
    "text",
    [
        'them = "light"',
        "theme = 3",
        'ascii = "perhaps"',
        "keys = 1",
        "[keys]\nsort = 1",
        'retry_attempts = 0\n[keys]\nsort = "q"',
        "[backbones.mine]\nmodle = 1",
        "theme =",
    ],
)
def test_wrong_settings_end_the_launcher_with_the_message_of_any_other_command(text):
    write_settings(text)
    with pytest.raises(InputError) as expected:
        load_settings()
    with pytest.raises(InputError) as raised:
        show()
    assert str(raised.value) == str(expected.value)


@pytest.mark.parametrize("text", ['theme = " Light"\nascii = true\n[keys]\nSort = "z"', 'ascii = "yes"'])
def test_preferences_are_read_as_any_other_setting(text):
    write_settings(text)
    assert RsitaxApp().ascii is True


def test_the_first_frame_needs_nothing_slow():
    write_settings('theme = "light"\n[keys]\nsort = "z"\n[backbones.mine]\nmodel = "ollama_chat/x"')
    program = "import sys, rsitax_tui.ui.main as m, rsitax_tui.ui.launcher.screen; m.RsitaxApp()"
    program += "; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"litellm", "docker", "tiktoken"} & set(loaded.split())


async def test_marks_parameters_and_options_reach_the_job(monkeypatch):
    jobs = catch_jobs(monkeypatch)
    async with using() as user:
        await user.sees(READY)
        await user.press(*TO_METHODS, "space", "j", *("j", "space") * 4, "g", "j", "space")
        await user.sees("Run SRN", "A run needs a method")
        await user.press("P")
        parameter = user.app.focused.name
        await user.type("many")
        await user.press("enter")
        await user.sees(f"'{parameter}': Input should be")
        await user.type("3")
        await user.press("enter", "O")
        await user.type("7")
        await user.press("down", "down", "down")
        await user.type("1.5M")
        await user.press("enter", "tab", "tab", "j", "y", "enter")
        await user.until(lambda: jobs)
        assert f"--set {parameter}=3" in user.app.clipboard
    expected = RunSpec(stream="repo-mini", parameters={parameter: "3"}, seed=7, max_tokens=1_500_000)
    assert [order.spec for order in jobs[0].runs] == [expected]


def test_every_option_of_run_is_offered_with_its_real_default():
    assert set(OPTIONS) - {"pace"} == set(RunSpec.model_fields) - {
        "stream",
        "agent",
        "backbone",
        "method",
        "parameters",
        "api_base",
    }
    for name, option in OPTIONS.items():
        default = getattr(RunSpec(), name, None)
        if default not in (None, ()):
            assert getattr(RunSpec(**{name: option.unset}), name) == default


def test_the_command_starts_the_same_runs(monkeypatch):
    typed = {
        "seed": "-3",
        "relief": "yes",
        "max_tax": "10%",
        "allow_env": "A, B",
        "state": "my state",
        "max_usd": "$2",
    }
    draft = Draft(
        "a stream", "openai/x", ["static", "srn"], changed_options(typed | {"freeze": "no", "limit": ""})
    )
    draft.addresses = {"openai/x": "http://127.0.0.1:9/v1", "openai/y": "http://127.0.0.1:8/v1"}
    jobs = []
    monkeypatch.setattr("rsitax_tui.cli.run.carry_out", lambda job, args: jobs.append(job))
    main(shlex.split(draft.command())[1:])
    assert jobs == [draft.job().model_copy(update={"speed": None, "accelerate": False})]


async def test_a_paid_run_confirms_one_budget_first(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-test-123456")
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.sees(READY)
        await user.press("tab", "j")
        await user.sees("tokens, $")
        await user.press("enter")
        await user.matches("shell/budget")
        await user.press("escape", "enter")
        await user.type("lots")
        await user.press("enter")
        await user.sees("write a whole number")
        assert not jobs
        await user.type("2M")
        await user.press("enter")
        await user.until(lambda: jobs)
    assert {jobs[0].max_tokens, *(order.spec.max_tokens for order in jobs[0].runs)} == {2_000_000}


async def test_it_says_which_agents_are_installed_and_starts_the_chosen_one(monkeypatch):
    found = [
        AgentSummary("claude-code", "claude-code", "messages", False, problem="Install it with npm."),
        AgentSummary("codex", "codex", "responses", True, "1.2.3"),
    ]
    monkeypatch.setattr("rsitax_tui.agent.outside.catalog.list_agents", lambda: found)
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.sees(READY)
        await user.press("shift+tab", "j")
        await user.sees("Install it with npm.")
        await user.press("j")
        await user.sees("Your codex 1.2.3. It needs an")
        await user.matches("shell/agent")
        await user.press("enter")
        await user.until(lambda: jobs)
    assert {order.spec.agent for order in jobs[0].runs} == {"codex"}


async def test_a_local_model_is_listed_and_needs_no_budget(monkeypatch):
    local = BackboneSummary("ollama_chat/smol", "In your Ollama")
    monkeypatch.setattr("rsitax_tui.backbones.catalog.local_models", lambda: [local])
    jobs = catch_jobs(monkeypatch)
    async with using() as user:
        await user.click("ollama_chat/smol")
        await user.sees("About 3.8M tokens (assumed)")
        await user.click("enter starts")
        await user.until(lambda: jobs)
    assert (jobs[0].runs[0].spec.backbone, jobs[0].max_tokens) == ("ollama_chat/smol", None)


async def test_a_model_that_is_named_has_its_listed_price():
    async with using(SMALL) as user:
        await user.press("tab", "G", "enter")
        await user.type("anthropic/claude-sonnet-4-6")
        await user.press("enter")
        await user.sees("$3 in, $15 out per million", "tokens, $", "for your key")


async def test_a_stream_model_and_method_of_ones_own(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stream.toml").write_text('name = "mine"\n[[chain]\n')
    (tmp_path / "mine.py").write_text(
        "from rsitax_tui.methods import Method\nclass Idle(Method):\n    label = '[/oops]'\n"
    )
    task = next((bundled_folder("streams") / "terminal-mini").rglob("task.toml")).parent
    jobs = catch_jobs(monkeypatch)
    async with using() as user:
        await user.sees(READY)
        await user.press(*TO_METHODS, "G", "enter")
        await user.type("mine.py:Idle")
        await user.press("enter", "tab", "tab", "G", "enter")
        await user.type("stream.toml")
        await user.press("enter")
        await user.until(lambda: "line 2" in " ".join(user.text.replace("│", " ").split()))
        await user.type(str(task))
        await user.press("enter", "tab", "G", "enter")
        await user.type("ollama_chat/other")
        await user.press("enter")
        await user.sees("[x] [/oops]", "Race 7 methods")
        await user.press("enter")
        await user.until(lambda: jobs)
    own = RunSpec(
        stream=str(task), backbone="ollama_chat/other", method=f"{tmp_path.resolve() / 'mine.py'}:Idle"
    )
    assert jobs[0].runs[-1].spec == own


async def test_fixed_asks_for_its_file_offers_the_streams_oracle_and_keeps_it_to_itself(
    monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    assert main(["streams", "make", "house-rules", "--out", "office", "--tasks", "4"]) == 0
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.sees(READY)
        await user.press("G", "enter")
        await user.type("office")
        await user.press("enter", *TO_METHODS, "G", "k", "k", "space")
        await user.sees("The file for Fixed", "oracle.md states this stream's rules")
        oracle = user.app.focused.value
        await user.type("missing.md")
        await user.press("enter")
        await user.sees("There is no file or folder missing.md")
        await user.type(oracle)
        await user.press("enter")
        await user.sees("[x] Fixed oracle.md", "Race 7 methods")
        await user.press("enter")
        await user.sees("Nothing was spent")
        await user.press("escape", "tab", "tab", "g", "enter")
        await user.sees("The file for Fixed")
        await user.type(oracle)
        await user.press("enter", *TO_METHODS, "space", "enter")
        await user.until(lambda: len(jobs) == 2)
    assert Path(oracle).samefile("office/oracle.md")
    assert [order.spec.state for order in jobs[0].runs] == [*[None] * 6, oracle]
    assert [order.spec.state for order in jobs[1].runs] == [None] * 6


async def test_a_users_own_keys_work_and_are_the_ones_shown():
    write_settings('theme = "light"\n[keys]\nparameters = "z"\nnext_pane = "w"\nchart = "C"')
    async with using(SMALL) as user:
        await user.sees("C  See the paper's results", "w next list")
        await user.press("w", "j")
        await user.sees("z key and address")
        await user.press("z")
        await user.sees("Model deepseek-v4.1-flash", "paste it here")
        await user.press("escape", "w", "j", "z")
        await user.sees("Parameters of SRN")


async def test_a_preset_from_the_settings_is_listed_as_text():
    write_settings('[backbones."[/oops]"]\nmodel = "ollama_chat/x"\ndescription = "[bold]\\u001b[31m"\n')
    async with using() as user:
        await user.click("[/oops]")
        await user.sees("--backbone '[/oops]'", "[bold].")


async def test_the_start_shows_progress_and_escape_cancels_it(monkeypatch):
    cancelled = asyncio.Event()

    async def launch(job, progress):
        progress("Pulling [/python]: 40%")
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    monkeypatch.setattr("rsitax_tui.engine.remote.launch", launch)
    async with using(SMALL) as user:
        await user.sees(READY)
        await user.press("enter")
        await user.matches("shell/starting")
        await user.pilot.click(offset=(0, 0))
        assert not cancelled.is_set()
        await user.press("escape")
        await user.until(cancelled.is_set)
        assert "Pulling" not in user.text


async def test_a_refused_start_keeps_the_choices_and_hides_the_key(monkeypatch):
    monkeypatch.setattr("rsitax_tui.core.secrets.known_secrets", lambda: ("sk-CANARY123",))
    catch_jobs(monkeypatch, "Refused [/oops] sk-CANARY123")
    async with using(SMALL) as user:
        await user.sees(READY)
        await user.press(*TO_METHODS, "space", "enter")
        await user.sees("Refused [/oops] <redacted>", "Nothing was spent")
        await user.press("escape")
        await user.sees("Race 5 methods")
