import pytest

from rsitax_tui.sandboxes.providers import open_provider


async def _opened(name):
    provider = await open_provider(name, simulated=True, portable=True)
    yield provider
    await provider.close()


@pytest.fixture
async def host():
    async for provider in _opened("host"):
        yield provider


@pytest.fixture
async def docker():
    async for provider in _opened("docker"):
        yield provider


@pytest.fixture(
    params=[
        "host",
        pytest.param("bubblewrap", marks=pytest.mark.bubblewrap),
        pytest.param("docker", marks=pytest.mark.docker),
    ]
)
async def provider(request):
    async for provider in _opened(request.param):
        yield provider
