import os
import subprocess
import urllib.request
from functools import cache
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

from rsitax_tui.core.secrets import known_secrets

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
}


def pytest_runtest_setup(item):
    required = os.environ.get("RSITAX_TEST_REQUIRE", "").split(",")
    for marker, (description, present) in PARTS.items():
        if item.get_closest_marker(marker) and not present():
            (pytest.fail if marker in required else pytest.skip)(f"needs {description}")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the user's settings, runs or keys."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("RSITAX_HOME", str(folder))
    for name in [name for name in os.environ if name.endswith("_API_KEY")]:
        monkeypatch.delenv(name)
    known_secrets.cache_clear()
    return folder
