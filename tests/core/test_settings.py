import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import settings_path
from rsitax_tui.core.settings import Settings, load_settings

CLEAN = """\
[backbones.mine]
model = "openai/mine"
description = "Modèle local"

[prices."openai/mine"]
input = 0.5
output = 2
"""


def saved(data):
    settings_path().parent.mkdir(exist_ok=True)
    settings_path().write_bytes(data if isinstance(data, bytes) else data.encode())
    return load_settings()


def test_no_file_means_the_defaults():
    assert load_settings() == Settings()


@pytest.mark.parametrize(
    "text", [CLEAN.replace("\n", "\r\n"), "\ufeff" + CLEAN, f"\n\n{CLEAN}\n\n", CLEAN.rstrip()]
)
def test_a_file_as_editors_save_it_reads_like_a_clean_one(text):
    assert saved(text) == saved(CLEAN)
    assert saved(text).backbones["mine"].description == "Modèle local"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (
            CLEAN.replace("description", "descripton"),
            "'backbones.mine.descripton'. Did you mean 'description'",
        ),
        ('Theme = "light"', "Did you mean 'theme'"),
        (CLEAN.replace("0.5", "0,5"), "line 6"),
        (CLEAN.replace("output = 2", ""), "output' is missing"),
        ('theme =\u00a0"light"', "NO-BREAK SPACE"),
        ("\r\ntheme = “light”", "LEFT DOUBLE QUOTATION MARK"),
        (f"```toml\n{CLEAN}```", "Remove the lines with ```"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"#" * 5_000_000, "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_fault_is_named_with_its_file(data, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        saved(data)
    assert str(settings_path()) in str(refusal.value)
