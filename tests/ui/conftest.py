import pytest
from textual import _wait
from textual._compositor import Compositor
from textual.css import stylesheet

from rsitax_tui.ui.symbols import SolidBars


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch, home):
    """Snapshots do not depend on the terminal, the user's Ollama and agents, or the recordings."""
    monkeypatch.setattr("rsitax_tui.core.folders._RECORDINGS", home.resolve() / "recordings")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setattr("locale.getencoding", lambda: "UTF-8")
    monkeypatch.setattr("rsitax_tui.backbones.catalog.local_models", list)
    monkeypatch.setattr("rsitax_tui.agent.outside.catalog.list_agents", list)


@pytest.fixture(autouse=True)
def patterned_bars(request, monkeypatch):
    """Text has no colours, so only patterns let a test tell the categories apart."""
    if "solid_bars" not in request.fixturenames:
        monkeypatch.setattr(SolidBars, "apply", lambda self, segments, background: segments)


@pytest.fixture
def solid_bars():
    """Bars as a user with colours sees them."""


_parsed_css = {}


@pytest.fixture(autouse=True)
def quick_textual(monkeypatch):
    """A tested app paints only the frames that a test reads, parses a stylesheet once, and naps less."""
    parse, render_update = stylesheet.parse, Compositor.render_update

    def parse_once(*source, variable_tokens, **options):
        colours = tuple(token.value for tokens in variable_tokens.values() for token in tokens)
        if (key := (source, colours, *options.values())) not in _parsed_css:
            _parsed_css[key] = list(parse(*source, variable_tokens=variable_tokens, **options))
        return _parsed_css[key]

    def render_if_read(compositor, full=False, **options):
        return render_update(compositor, full, **options) if full else None

    monkeypatch.setattr(_wait, "SLEEP_GRANULARITY", 0.004)
    monkeypatch.setattr(stylesheet, "parse", parse_once)
    monkeypatch.setattr(Compositor, "render_update", render_if_read)


@pytest.fixture(autouse=True)
def own_runs(monkeypatch):
    """The run files that tests write have a made-up clock, by which they would be copies from elsewhere."""
    monkeypatch.setattr("rsitax_tui.engine.setup.trust._was_written_here", lambda history: True)
