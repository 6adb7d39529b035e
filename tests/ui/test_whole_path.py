"""The real command in a real terminal, from the launcher to a figure."""

import asyncio
import contextlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from rsitax_tui.engine.remote import steer
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import BillingServer, Reply
from tests.support.model import simulating
from tests.support.runs import COMMAND, slow_except, wait_until
from tests.support.screens import SIZES, SMALL

KEY = "sk-CANARY-0123456789"

pytestmark = [pytest.mark.bubblewrap, pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]


class Terminal:
    def __init__(self, socket):
        self._socket = socket

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self._socket, *map(str, words)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    @property
    def text(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def paste(self, text):
        self.tmux("set-buffer", text, ";", "paste-buffer", "-p", "-d")

    def sees(self, *phrases):
        with contextlib.suppress(AssertionError):
            wait_until(lambda: all(map(self.text.__contains__, phrases)))
        shown = self.text
        assert all(map(shown.__contains__, phrases)), f"Still waiting for {phrases}:\n{shown}"
        assert KEY not in shown


@contextlib.contextmanager
def terminal(columns, lines, folder):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as short:
        opened = Terminal(Path(short, "tmux"))
        # These two would win over the terminal's own size.
        command = shlex.join(["env", "-u", "COLUMNS", "-u", "LINES", *COMMAND])
        opened.tmux("new-session", "-d", "-x", columns, "-y", lines, "-c", folder, command)
        try:
            yield opened
        finally:
            opened.tmux("kill-server")
            for path in saved_runs():
                asyncio.run(steer(path, "stop"))


def family_of(pid):
    """The arguments and the environment of a process and of all its descendants."""
    with contextlib.suppress(OSError):
        yield Path(f"/proc/{pid}/cmdline").read_bytes() + Path(f"/proc/{pid}/environ").read_bytes()
    for child in subprocess.run(["pgrep", "-P", pid], capture_output=True, text=True).stdout.split():
        yield from family_of(child)


@pytest.mark.parametrize(("columns", "lines"), slow_except(SIZES, SMALL))
def test_from_no_key_to_the_figure_of_a_three_seed_race(monkeypatch, tmp_path, home, columns, lines):
    def provider(request):
        is_known = request.headers.get("authorization") == f"Bearer {KEY}"
        return simulating(request) if is_known else Reply(fault="bad_key")

    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    with BillingServer(provider) as server, BillingServer(lambda _: Reply(fault="no_model")) as ollama:
        monkeypatch.setenv("OLLAMA_API_BASE", ollama.url)
        with terminal(columns, lines, tmp_path) as user:
            user.sees("Race 6 methods", "needs key", "? help")
            drawn = user.text.splitlines()
            assert (max(map(len, drawn)), len(drawn), "? help" in drawn[-1]) == (columns, lines, True)
            user.press("Tab")
            user.sees("Scripted and free")
            user.press("G", "Enter")
            user.sees("Another model")
            user.press("my-model", "Down")
            user.sees("▸ address")
            user.press(server.url, "Down")
            user.sees("▸ key")
            user.paste(KEY)
            user.sees("••••")
            user.press("Enter")
            user.sees("● openai/my-model")
            user.press("Tab", "j", "j")
            for name in ("ReasoningBank", "EvoSkill", "Meta-Harness", "RRSI"):
                user.sees(f"▸ [x] {name}")
                user.press("Space")
                user.sees(f"▸ [ ] {name}")
                user.press("j")
            user.press("O")
            user.sees("▸ seed")
            user.press("0,1,2", "Down")
            user.sees("▸ limit")
            user.press("5", "Enter")
            user.sees("seed 0,1,2 · limit 5")
            user.press("Enter")
            user.sees("Confirm a budget", "The 6 runs")
            assert not server.requests
            user.press("2M", "Enter")
            wait_until(lambda: server.requests)
            family = b"".join(family_of(user.tmux("display-message", "-p", "#{pane_pid}").strip()))
            assert b".log\0spare\0" in family, "the worker was started before the key was pasted"
            assert b".log\0now\0" not in family
            assert KEY.encode() not in family
            wait_until(lambda: all(open_run(path).status == "finished" for path in saved_runs()))
            wait_until(lambda: "finished" in (shown := user.text) and "running" not in shown)
            user.press("e")
            user.sees("Export 6 runs")
            user.press("j")
            user.sees("▸ Figures")
            user.press("Enter")
            user.sees("comparison-figures")
            user.press("Enter")
            user.sees("Saved")

    figures = tmp_path / "comparison-figures"
    assert any("SRN" in figure.read_text() for figure in figures.glob("*.svg"))
    assert {figure.read_bytes()[:4] for figure in figures.glob("*.pdf")} == {b"%PDF"}
    runs = list(map(open_run, saved_runs()))
    expected = [(method, seed, "finished") for method in ("srn", "static") for seed in range(3)]
    assert sorted((run.spec.method, run.spec.seed, run.status) for run in runs) == expected
    assert sum(run.own.tokens for run in runs) == server.billed()
    stored = [path for folder in (home, tmp_path) for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in stored if KEY.encode() in path.read_bytes()]
