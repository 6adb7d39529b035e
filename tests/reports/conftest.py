import pytest

from rsitax_tui.cli import main
from tests.support.journals import write_hostile


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and gives its status, output and messages."""

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return write_hostile(tmp_path_factory.mktemp("hostile") / "hostile.rsitax")
