import gc
import os
import subprocess
import sys
import tempfile
import urllib.request
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from rsitax_tui.agent.outside.catalog import summarize
from rsitax_tui.agent.outside.names import shipped
from rsitax_tui.core.secrets import known_secrets

# Where bytecode is turned off, as in many containers, every process that a test starts would compile
# the package again.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Screens and journals make many short-lived objects, and Python's default looks for cycles every 700.
gc.set_threshold(50_000)

pytest.register_assert_rewrite("tests.support")


def pytest_configure(config):
    config.addinivalue_line("markers", "real_sandbox: its rollouts start real processes")
    # Imported here, after bytecode is on: pytest rewrites all of Hypothesis, and can now keep the result.
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    settings.load_profile("seeded")


def pytest_collection_finish():
    """What has been imported stays to the end, so the garbage collector need not look at it again."""
    gc.freeze()


def _succeeds(*command):
    try:
        return subprocess.run(command, capture_output=True, timeout=60).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _ollama_has_smol():
    try:
        with urllib.request.urlopen(os.environ["OLLAMA_API_BASE"] + "/api/tags", timeout=10) as reply:
            return b'"smol' in reply.read()
    except (KeyError, OSError):
        return False


def _is_installed(name):
    """A fetched build does not count, since each test has an empty cache."""
    agent = summarize(name)
    return not (agent.problem or agent.fetched)


PARTS = {
    "docker": (
        "a Docker engine with the image python:3.12-slim",
        cache(lambda: _succeeds("docker", "image", "inspect", "python:3.12-slim")),
    ),
    "bubblewrap": (
        "bubblewrap",
        cache(lambda: _succeeds("bwrap", "--unshare-all", "--bind", "/", "/", "true")),
    ),
    "real_model": ("OLLAMA_API_BASE, with the model `smol`", cache(_ollama_has_smol)),
    "ray": ("the `ray` extra", lambda: find_spec("ray") is not None),
    **{
        name.replace("-", "_"): (f"the agent {name}", cache(lambda name=name: _is_installed(name)))
        for name in shipped()
    },
}


def pytest_runtest_setup(item):
    required = os.environ.get("RSITAX_TEST_REQUIRE", "").split(",")
    for marker, (description, present) in PARTS.items():
        if item.get_closest_marker(marker) and not present():
            (pytest.fail if marker in required else pytest.skip)(f"needs {description}")


ABOUT_SANDBOXES = ("tests/outside/", "tests/sandboxes/", "tests/streams/")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Keeps rollouts in memory, in shared fixtures too, unless the test is about what they run in."""
    from tests.support.in_memory import use_memory

    with pytest.MonkeyPatch.context() as monkeypatch:
        if not (item.get_closest_marker("real_sandbox") or item.nodeid.startswith(ABOUT_SANDBOXES)):
            use_memory(monkeypatch)
        return (yield)


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def home(homes, monkeypatch):
    """No test sees the user's settings, runs, keys or agents' logs. HOME stays, since Docker needs it."""
    folder = Path(tempfile.mkdtemp(prefix="home", dir=homes))
    monkeypatch.setenv("RSITAX_HOME", str(folder))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "HERMES_HOME", "PI_CODING_AGENT_SESSION_DIR"):
        monkeypatch.setenv(name, str(folder / name.lower()))
    for name in [name for name in os.environ if name.endswith("_API_KEY")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("rsitax_tui.core.secrets._pasted", {})
    known_secrets.cache_clear()
    return folder
