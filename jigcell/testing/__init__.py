"""The conformance suite for arm drivers. It needs pytest; docs/drivers.md shows how to use it."""

import pytest

pytest.register_assert_rewrite("jigcell.testing.conformance")

from jigcell.drivers import Clock  # noqa: E402
from jigcell.sim.firmware.motors import Mechanism  # noqa: E402
from jigcell.testing.conformance import DriverConformance, SerialDriverConformance  # noqa: E402

__all__ = ["Clock", "DriverConformance", "Mechanism", "SerialDriverConformance"]
