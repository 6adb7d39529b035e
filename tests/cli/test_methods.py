"""What a method's author gets: its parameters, a check of resume, and errors that name their line."""

import json
import re
from pathlib import Path

import pytest

from rsitax_tui.cli import main
from rsitax_tui.methods.registry import BUILT_IN
from tests.support.runs import start

MANUAL = (Path(__file__).parents[2] / "docs/own-method.md").read_text(encoding="utf-8")
TIPS = re.search(r"(?s)```python\n(.*?)```", MANUAL)[1]


def tips(folder, old="", new=""):
    """The manual's method with one change, and the line of that change."""
    assert old in TIPS
    (folder / "tips.py").write_text(TIPS.replace(old, new, 1))
    return str(folder / "tips.py"), TIPS[: TIPS.index(old)].count("\n") + 1


def test_the_list_gives_each_parameter_as_set_takes_it(capsys, tmp_path):
    assert main(["methods"]) == 0
    shown = capsys.readouterr().out
    assert re.findall(r"(?m)^([\w-]+): ", shown) == list(BUILT_IN)
    assert re.search(r"note_tokens=2048 +Most tokens in the note\.", shown)

    assert main(["methods", "list", "Evo_Skill", tips(tmp_path)[0], "--format", "JSON"]) == 0
    evoskill, own = json.loads(capsys.readouterr().out)["methods"]
    assert {"name": "tie_break", "default": "newer", "choices": ["newer", "name"]}.items() <= next(
        parameter for parameter in evoskill["parameters"] if parameter["name"] == "tie_break"
    ).items()
    assert own["label"] == "Tested tips"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["list", "srm"], "Did you mean 'srn'"),
        (["check", "missing.py"], "no such file"),
        (["check", "srn", "--set", "note_token=5"], "note_tokens"),
        (["check", "srn", "--stream", "no-such-stream"], "no-such-stream"),
    ],
)
def test_bad_input_is_named(arguments, cause, capsys):
    assert main(["methods", *arguments]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("state.values()", "state.value()", "tips.py, line {line}, in brief: AttributeError"),
        (
            "self.kept)",
            "self.kept).guidance",
            "tips.py, line {above}: TestedTips.brief must return a Briefing",
        ),
        (
            "state.values()",
            "__import__('tips_helper').fail()",
            "tips_helper.py, line 2, in fail: ZeroDivision",
        ),
        (
            "state.values()",
            "__import__('json').loads('{')",
            "tips.py, line {line}, in brief: JSONDecodeError",
        ),
    ],
)
async def test_an_error_in_an_own_method_names_its_file_and_line(old, new, told, tmp_path):
    if "tips_helper" in new:
        (tmp_path / "tips_helper.py").write_text("def fail():\n    return 1 / 0\n")
    method, line = tips(tmp_path, old, new)
    _, halt = await start(tmp_path, method=method, limit=1, sandbox="host")
    assert halt.status == "failed"
    assert f"{tmp_path}/{told.format(line=line, above=line - 1)}" in halt.reason


@pytest.mark.slow
def test_the_manuals_method_passes_the_check_as_the_manual_shows(tmp_path, capsys):
    assert main(["methods", "check", tips(tmp_path)[0]]) == 0
    assert capsys.readouterr().out in MANUAL


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (
            "general tip.",
            "tip at {__import__('time').time()}.",
            ["tips.py, line {line}", "The request of step"],
        ),
        # A resume alone would not notice this one.
        ('f"{failure.task.name} failed', "f\"{__import__('os').getpid()} failed", ["What it decided"]),
    ],
)
def test_the_check_shows_what_differs(old, new, told, tmp_path, capsys):
    method, line = tips(tmp_path, old, new)
    assert main(["methods", "check", method]) == 1
    shown = capsys.readouterr().out
    assert all(each.format(line=line) in shown for each in told), shown
    assert re.search(r"\n  - .*\d+.*\n(  - .*\n)*  \+ .*\d+", shown)
