import io
import json
import re
import subprocess
import sys

import pytest

from rsitax_tui import __version__
from rsitax_tui.cli import main
from rsitax_tui.core.folders import settings_path
from rsitax_tui.core.options import flag_of
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.methods.registry import BUILT_IN
from tests.support.model import write_stream
from tests.support.runs import command

COMMANDS = [
    "",
    "run",
    "resume",
    "fork",
    "demo",
    "open",
    "report",
    "list",
    "export",
    "sweep",
    "streams",
    "streams show",
    "doctor",
]


@pytest.mark.parametrize("words", COMMANDS)
@pytest.mark.parametrize(("option", "shown"), [("--version", __version__), ("--help", "usage: rsitax-tui")])
def test_version_and_help_work_everywhere(words, option, shown, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*words.split(), option])
    assert shown in capsys.readouterr().out


def test_help_imports_no_heavy_library():
    program = (
        "import sys\nfrom rsitax_tui.cli.arguments import build_parser\nbuild_parser()\nprint(*sys.modules)"
    )
    imported = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"asyncio", "docker", "litellm", "pydantic", "rich", "textual", "tiktoken"} & set(
        imported.split()
    )


def test_a_run_without_a_terminal_is_headless_and_can_be_found_by_its_id():
    ran = command("run", "--method", "SRN", "--limit", "2", "--set", "note-tokens=64")
    assert ran.returncode == 0
    assert "[2/2]" in ran.stderr
    assert "SIMULATED" in ran.stdout
    assert "[2/2]" not in ran.stdout

    (listed,) = json.loads(command("list", "--format", "json").stdout)["runs"]
    found = json.loads(command("report", listed["id"][:4], "--format", "json").stdout)
    assert (found["id"], found["status"], found["method"], found["simulated"]) == (
        listed["id"],
        "finished",
        "srn",
        True,
    )


def test_several_methods_race(home, capsys):
    assert main(["run", "--method", "static, srn", "--limit", "1"]) == 0
    assert len(list(home.rglob("*.rsitax"))) == 2
    assert re.search("Static.*SRN", capsys.readouterr().out, re.DOTALL)


def test_a_budget_stops_with_3_and_the_printed_command_goes_on(tmp_path, capsys):
    path = str(tmp_path / "run.rsitax")
    assert main(["run", "--limit", "2", "--parallel", "1", "--max-tokens", "8k", "--out", path]) == 3
    assert f"rsitax-tui resume {path}" in capsys.readouterr().err
    assert main(["resume", path, "--max-tokens", "1M"]) == 0
    assert main(["fork", path, "--after", "1", "--freeze"]) == 0


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ("--stream terminal-mni", "Did you mean 'terminal-mini'"),
        ("--stream terminal-bench-2.1", "rsitax-tui streams fetch"),
        ("--method evoskil", "Did you mean 'evoskill'"),
        ("--method missing.py:Mine", "missing.py"),
        ("--backbone nonsense --sandbox host", "nonsense"),
        ("--backbone deepseek-v4.1-flash --sandbox host", "DEEPSEEK_API_KEY"),
        ("--set note_token=5", "note_tokens"),
        ("--set support", "KEY=VALUE"),
        ("--limit none", "--limit"),
        ("--max-tax 10", "10%"),
        ("--sandbox podman", "--sandbox"),
        ("--method static,srn --out one.rsitax", "race"),
    ],
)
def test_bad_input_is_one_message_with_the_fix_and_leaves_nothing(options, fix, home, capsys):
    assert main(["run", *options.split()]) == 2
    output = capsys.readouterr()
    assert fix in output.err
    assert (output.out, output.err.count("rsitax-tui: ")) == ("", 1)
    assert not list(home.rglob("*.rsitax*"))


def test_a_broken_task_is_named(tmp_path, capsys):
    stream = write_stream(tmp_path, 2)
    (tmp_path / "toy/job-02/tests/test.sh").unlink()
    assert main(["run", "--stream", stream]) == 2
    assert re.search(r"job-02.*test\.sh", capsys.readouterr().err)


def test_an_absent_docker_engine_is_named_with_its_endpoint(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    assert main(["run", "--sandbox", "docker"]) == 2
    assert "none.sock" in capsys.readouterr().err


def test_an_existing_file_is_never_overwritten(tmp_path, capsys):
    (tmp_path / "mine").write_text("precious")
    assert main(["run", "--out", str(tmp_path / "mine")]) == 2
    assert (tmp_path / "mine").read_text() == "precious"
    assert "never overwritten" in capsys.readouterr().err


def test_a_mistyped_option_gets_a_hint(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "--max-token=5"])
    assert "Did you mean '--max-tokens'" in capsys.readouterr().err


def test_the_interface_is_not_opened_without_a_terminal(capsys):
    assert main([]) == 2
    assert "--headless" in capsys.readouterr().err


def test_doctor_gives_a_fix_for_what_is_missing_and_never_shows_a_key(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY123")
    monkeypatch.setattr("rsitax_tui.backbones.ollama.model_names", list)
    assert main(["doctor"]) == 0
    shown = capsys.readouterr().out
    for line in (
        "no +Docker .*none.sock",
        "ok +gpt-6-luna",
        "no +deepseek.*DEEPSEEK_API_KEY",
        "no +local models",
        "ok +disk",
    ):
        assert re.search(f"^{line}", shown, re.MULTILINE)
    assert "CANARY" not in shown

    settings_path().parent.mkdir()
    settings_path().write_text("them = 1")
    assert main(["doctor"]) == 1
    assert re.search("^FAIL +settings .*Did you mean 'theme'", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.parametrize("before", ["report", "resume", "sweep --dry-run", "run --stream", "run --state"])
def test_a_path_under_an_unknown_home_is_bad_input(before, capsys):
    assert main([*before.split(), "~no-such-user/x"]) == 2
    assert "~no-such-user/x" in capsys.readouterr().err


def test_the_help_of_run_names_every_option_and_built_in_method(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    with pytest.raises(SystemExit):
        main(["run", "--help"])
    shown = capsys.readouterr().out
    assert all(flag_of(name) in shown for name in RunSpec.model_fields)
    assert set(BUILT_IN) <= set(re.findall(r"[\w-]+", shown.rpartition("Built-in methods:")[2]))


def test_the_final_table_is_shown_in_any_encoding(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), "latin-1"))
    assert main(["run", "--limit", "1"]) == 0
    assert b"SIMULATED" in shown.getvalue()
