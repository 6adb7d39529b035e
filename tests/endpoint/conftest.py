import pytest

from tests.engine.conftest import peak_hours, short_waits  # noqa: F401
from tests.support.billing_server import BillingServer
from tests.support.metered import two_commands


@pytest.fixture
def server():
    with BillingServer(two_commands) as running:
        yield running
