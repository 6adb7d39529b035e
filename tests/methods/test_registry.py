import subprocess
import sys

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.methods.registry import BUILT_IN, describe_method, find_method, parse_parameters

OWN = """from rsitax_tui.methods import Method, Parameters


class Knobs(Parameters):
    greeting: str = "héllo"


class Mine(Method):
    parameters_type = Knobs
"""


def parsed(name, relief=False, **given):
    return parse_parameters(find_method(name).cls, given, relief=relief)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("SRN", "srn"),
        (" Static ", "static"),
        ("ReasoningBank", "reasoning-bank"),
        ("reasoning_bank", "reasoning-bank"),
        ("Evo-Skill", "evoskill"),
        ("Meta-Harness", "meta-harness"),
        ("meta harness", "meta-harness"),
        ("RRSI", "rrsi"),
        ("Thrift", "thrift"),
    ],
)
def test_a_method_is_found_however_it_is_spelled(typed, name):
    assert find_method(typed) == find_method(name)
    assert find_method(typed).name == name


@pytest.mark.parametrize(("typed", "hint"), [("evoskil", "Did you mean 'evoskill'"), ("", "static, srn")])
def test_an_unknown_method_is_answered_with_a_known_one(typed, hint):
    with pytest.raises(InputError, match=hint):
        find_method(typed)


def describe_methods():
    return [describe_method(name, find_method(name).cls) for name in BUILT_IN]


def test_every_parameter_is_described_and_its_default_can_be_typed():
    summaries = describe_methods()
    assert [summary.name for summary in summaries] == list(BUILT_IN)
    assert [summary.name for summary in summaries if summary.experimental] == ["thrift"]
    for summary in summaries:
        assert all(parameter.description for parameter in summary.parameters)
        typed = {parameter.name: parameter.default for parameter in summary.parameters}
        assert parsed(summary.name, **typed) == parsed(summary.name)


def test_parameters_are_read_as_people_type_them():
    given = parsed("rrsi", **{"B-Max": " 6 ", "floor": "Best", "stop_early": "Yes", "rounds": "None"})
    assert (given.b_max, given.floor, given.stop_early, given.rounds) == (6, "best", True, None)
    assert parsed("thrift", cap="25%").cap == 0.25


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("srn", {"note_token": "9"}, "Did you mean 'note_tokens'"),
        ("srn", {"support": "0"}, "'support'.*greater than or equal to 1"),
        ("srn", {"support": "2", "Support": "3"}, "given twice"),
        ("rrsi", {"delta": "nan"}, "'delta'"),
        ("rrsi", {"b_min": "5"}, "must not exceed b_max"),
        ("thrift", {"cap": "10"}, "write 10%"),
    ],
)
def test_a_wrong_parameter_is_named(name, given, message):
    with pytest.raises(InputError, match=message):
        parsed(name, **given)


def test_relief_turns_on_every_saving_that_is_not_set_off():
    def on(name, **options):
        return {key for key, value in parsed(name, **options) if value is True}

    assert not any(on(name) for name in BUILT_IN)
    assert on("reasoning-bank", relief=True) == {"lazy_memory"}
    assert on("evoskill", relief=True) == {"stop_early", "short_refresh"}
    assert on("meta-harness", relief=True) == {"stop_early", "skip_hopeless"}
    assert on("meta-harness", relief=True, stop_early="false") == {"skip_hopeless"}
    assert on("rrsi", relief=True) == {"stop_early"}


def test_an_own_method_is_found_again_from_any_folder_and_a_change_is_noticed(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(OWN, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    found = find_method("mine.py")
    monkeypatch.chdir("/")
    assert found.name == f"{tmp_path}/mine.py:Mine"
    (tmp_path / "mine.py").write_text(OWN, encoding="utf-8-sig", newline="\r\n")
    assert find_method(found.name).digest == found.digest
    assert parsed(found.name).greeting == "héllo"
    (tmp_path / "mine.py").write_text(OWN + "    label = 'Mine'\n", encoding="utf-8")
    assert find_method(found.name).digest != found.digest
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


@pytest.mark.parametrize(
    ("source", "wanted", "message"),
    [
        (OWN, "Mien", "no method 'Mien'"),
        ("x = 1", "Mine", "defines no subclass"),
        ("x = (", "Mine", "line 1"),
        ("\nimport nothing_like_it", "Mine", "line 2: ModuleNotFoundError"),
        ("raise SystemExit(4)", "Mine", "SystemExit"),
        (OWN + "class Other(Mine): ...", "", "needs a class name"),
        (OWN + "    def update(self): ...", "Mine", "update must be an `async def`"),
        (OWN + "    stages = ['write']", "Mine", "stages must be a list of Stage"),
        (OWN + "    schedule = 'daily'", "Mine", "window, task, never"),
        (OWN + "    state_files = 'note.md'", "Mine", "state_files must be a list"),
    ],
)
def test_a_broken_own_method_gets_a_message(tmp_path, source, wanted, message):
    (tmp_path / "mine.py").write_text(source, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        find_method(f"{tmp_path}/mine.py:{wanted}")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.py: no such file"):
        find_method(f"{tmp_path}/gone.py:Mine")


def test_methods_need_nothing_but_their_interface_and_plain_data():
    script = (
        "import sys; from rsitax_tui.methods.registry import *; list(map(find_method, BUILT_IN));"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert {name.split(".")[1] for name in loaded if name.startswith("rsitax_tui.")} == {"core", "methods"}
    assert not {"litellm", "tiktoken", "jinja2"} & set(loaded)
