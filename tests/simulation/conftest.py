import pytest

from rsitax_tui.backbones.simulated import odds


@pytest.fixture
def fix_luck(monkeypatch):
    """Makes the model certain: by default it fails until it is taught, and writes sound proposals."""

    def fix(*, untaught=0, taught=1, misled=0, quality="sound", slips=0, slips_again=0, misjudges=0, pick=0):
        monkeypatch.setattr(odds, "CAREFUL_UNTAUGHT", untaught)
        monkeypatch.setattr(odds, "CAREFUL_TAUGHT", taught)
        monkeypatch.setattr(odds, "CAREFUL_MISLED", misled)
        monkeypatch.setattr(odds, "QUALITY", {quality: 1})
        monkeypatch.setattr(odds, "SLIPS", slips)
        monkeypatch.setattr(odds, "SLIPS_AGAIN", slips_again)
        monkeypatch.setattr(odds, "MISJUDGES", misjudges)
        monkeypatch.setattr(odds.SeededRandom, "pick", lambda self, question, options: pick % options)

    return fix
