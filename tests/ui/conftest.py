import pytest


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch, home):
    """Snapshots do not depend on the terminal that runs the tests, the user's Ollama, or the recordings."""
    monkeypatch.setattr("rsitax_tui.core.folders._RECORDINGS", home.resolve() / "recordings")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setattr("locale.getencoding", lambda: "UTF-8")
    monkeypatch.setattr("rsitax_tui.backbones.catalog.local_models", list)
