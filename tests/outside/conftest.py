import pytest

from tests.engine.conftest import short_waits  # noqa: F401
from tests.outside.support import running
from tests.support.billing_server import BillingServer


@pytest.fixture
def server():
    with BillingServer(running("touch done.txt")) as started:
        yield started
