"""The conformance suite on every shipped driver. JIGCELL_RIGS adds rig files, such as for another package's."""

import os
import re
from pathlib import Path

import pytest

from jigcell.config import PROFILES, load_rig
from jigcell.drivers import RigFault
from jigcell.testing import SerialDriverConformance
from tests.drivers.bench import GRBLS, bench, changed, profile

RIGS = {
    **{name: profile(name) for name in PROFILES},
    "grbl-fluidnc": changed(GRBLS["fluidnc"], arm={"press_speed_mm_s": 12}),
    "grbl-switch": changed("grbl", arm={"sensing": "switch"}),
    "marlin-probe": changed("marlin", arm={"sensing": "probe"}),
    "marlin-switch": changed("marlin", arm={"sensing": "switch"}),
    "dobot-camera": changed(
        "dobot",
        arm={"sensing": "camera"},
        vacuum={"sensor": {"kind": "analog", "channel": 9, "open_reading": 900, "sealed_reading": 3000}},
    ),
    **{path: load_rig(Path(path)) for path in os.environ.get("JIGCELL_RIGS", "").split(os.pathsep) if path},
}


class TestShippedDrivers(SerialDriverConformance):
    @pytest.fixture(params=RIGS)
    def rig(self, request):
        return RIGS[request.param]


@pytest.mark.parametrize("name", ["grbl", "marlin"])
def test_a_board_that_is_slow_to_start_is_waited_for_and_boot_s_is_named(name):
    b = bench(name, home=False)
    b.board.boot_s = 12
    b.world.port.reboot()
    assert re.search(r"Raise arm.boot_s to 1[2-4]", " ".join(check.text for check in b.arm.examine()))
    b.board.boot_s = 40
    b.world.port.reboot()
    with pytest.raises(RigFault, match=r"raise arm\.boot_s"):
        b.arm.home()
