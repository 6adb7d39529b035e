import pytest

from tests.support.chaos import survive
from tests.support.methods import METHODS
from tests.support.runs import slow_except


@pytest.mark.bubblewrap
@pytest.mark.parametrize("method", slow_except(METHODS, "srn"))
def test_kills_and_faults_change_no_decision_and_lose_no_token(tmp_path, method):
    assert survive(tmp_path, method, seed=1, kills=3, sandbox="bubblewrap").kills >= 1
