"""simulation.toml, as people save it."""

import pytest

from rsitax_tui.backbones.simulated.backbone import SimulatedBackbone
from rsitax_tui.backbones.simulated.scripts import load_script
from rsitax_tui.core.errors import InputError
from tests.simulation.bundled import SCRIPTS, TASKS

CLEAN = TASKS["sum-invoices"].simulation_script.read_text(encoding="utf-8")


def test_a_task_with_no_script_is_refused_by_name():
    with pytest.raises(InputError, match=r"cannot play task 'mine' and 1 more: it needs a simulation\.toml"):
        SimulatedBackbone({"theirs": TASKS["sum-invoices"].simulation_script, "mine": None, "more": None})


def test_windows_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    (path := tmp_path / "simulation.toml").write_bytes(CLEAN.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_script(path) == SCRIPTS["sum-invoices"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("advice =", "advise =", "Did you mean 'advice'"),
        ('cues = ["csv"', 'cues = ["tsv"', "each of the cues must be a word of the advice"),
        ('name = "parse-csv"', 'name = "Parse CSV"', "'lesson.name': use lower-case words"),
        ("The totals have been written.", "The parser took every row.", "comes twice"),
        ("The totals have been written.", " ", "write some text here"),
        (SCRIPTS["sum-invoices"].careless.closing, SCRIPTS["sum-invoices"].careful.closing, "comes twice"),
        ("[careless]", "[careless", "not valid TOML"),
    ],
)
def test_a_wrong_script_is_refused_with_its_file_and_cause(old, new, message, tmp_path):
    (path := tmp_path / "simulation.toml").write_text(CLEAN.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message) as refusal:
        SimulatedBackbone({"mine": path})
    assert str(path) in str(refusal.value)


@pytest.mark.parametrize(
    ("note", "teaches"),
    [
        ("Logs get ROTATED; look in the .gz files too.", True),
        ("- Some logs are rotated,\n  and those are gzipped.", True),
        ("- Keys are rotated.\n- Pack it as tar.gz.", False),
        ("Keys are rotated.\r\n\r\nPack it as tar.gz.", False),
        ("Read the logs.", False),
    ],
)
def test_a_note_in_other_words_teaches_when_one_paragraph_has_every_cue(note, teaches):
    assert SCRIPTS["count-errors"].lesson.taught_by(note) is teaches
