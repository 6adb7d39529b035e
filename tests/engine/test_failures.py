from typing import get_args

from rsitax_tui.backbones.protocol import Fault
from rsitax_tui.engine.failures import PROVIDER_FAULTS


def test_every_provider_fault_has_a_row():
    assert set(PROVIDER_FAULTS) == set(get_args(Fault))
