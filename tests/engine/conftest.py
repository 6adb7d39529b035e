from datetime import UTC, datetime

import pytest

from tests.support.billing_server import BillingServer
from tests.support.model import diligent


@pytest.fixture
def server():
    with BillingServer(diligent) as running:
        yield running


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("rsitax_tui.engine.failures.FIRST_WAIT_S", 0.001)
    monkeypatch.setattr("rsitax_tui.engine.failures.SANDBOX_RETRY_WAITS_S", (0, 0, 0))


@pytest.fixture(autouse=True)
def peak_hours(monkeypatch):
    """DeepSeek's price depends on the time of day."""
    monkeypatch.setattr("rsitax_tui.backbones.real.now", lambda: datetime(2026, 1, 5, 8, tzinfo=UTC))
