import pytest

from rsitax_tui.methods.registry import BUILT_IN
from tests.support.chaos import survive


@pytest.mark.bubblewrap
@pytest.mark.parametrize("method", BUILT_IN)
def test_kills_and_faults_change_no_decision_and_lose_no_token(tmp_path, method):
    assert survive(tmp_path, method, seed=1, kills=3, sandbox="bubblewrap").kills >= 1
