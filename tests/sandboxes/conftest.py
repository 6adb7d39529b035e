"""Every test that takes `start`, `sandbox` or `terminal` runs on each kind of sandbox.

`test_ray.py` runs the same tests on a cluster.
"""

import os
from unittest import mock

import pytest
import pytest_asyncio

from rsitax_tui.sandboxes.providers import open_provider
from tests.sandboxes.support import KEY, quiet, task_spec

KINDS = [
    "host",
    *(pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("bubblewrap", "docker")),
]


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=KINDS)
async def provider(request):
    with mock.patch.dict(os.environ, {"SANDBOX_TEST_SECRET": KEY}):
        opened = await open_provider(request.param, simulated=True, portable=True)
        yield opened
        await opened.close()


@pytest_asyncio.fixture(loop_scope="module")
async def start(provider):
    started = []

    async def start_one(**settings):
        started.append(await provider.start(task_spec(**settings), quiet))
        return started[-1]

    yield start_one
    for sandbox in started:
        await sandbox.close()


@pytest_asyncio.fixture(loop_scope="module")
async def sandbox(start):
    return await start()


@pytest_asyncio.fixture(loop_scope="module")
async def terminal(sandbox):
    return await sandbox.open_terminal()


@pytest_asyncio.fixture
async def open_kind():
    """Opens providers of this test's own."""
    opened = []

    async def open_one(kind):
        opened.append(await open_provider(kind, simulated=True, portable=True))
        return opened[-1]

    yield open_one
    for provider in opened:
        await provider.close()
