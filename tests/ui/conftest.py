import pytest


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    """Snapshots do not depend on the terminal that runs the tests, nor on the user's Ollama."""
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setattr("locale.getencoding", lambda: "UTF-8")
    monkeypatch.setattr("rsitax_tui.backbones.catalog.local_models", list)
