"""A driver for an arm with an SDK and no port, as docs/drivers.md describes one."""

from functools import partial

import pytest

from jigcell import ArmPose, InputError
from jigcell.drivers import open_arm
from jigcell.testing import DriverConformance
from tests.drivers.bench import changed

RIG = changed("grbl", arm={"protocol": "python", "port": None, "sensing": "switch"})
HOME = ArmPose(-2, -2, -1, 0)


class FakeSdk:
    """Starts a move and is then polled, as most vendors' SDKs are."""

    def __init__(self, mechanism, clock):
        self.mechanism, self.clock, self.arrive, self.due_s = mechanism, clock, None, 0

    def start_move(self, pose, speed_mm_s):
        self.arrive = partial(self.mechanism.move_to, pose)
        self.due_s = self.clock.now_s() + pose.distance_mm(self.mechanism.pose) / speed_mm_s

    def start_homing(self):
        self.arrive, self.due_s = partial(self.mechanism.home, HOME), self.clock.now_s() + 3

    def is_moving(self):
        if self.arrive and self.clock.now_s() >= self.due_s:
            self.arrive = self.arrive()
        return self.arrive is not None

    def abort(self):
        self.arrive = None


class SdkArm:
    def __init__(self, rig, link, sdk):
        self.link, self.sdk = link, sdk

    def connect(self):
        return "a fake SDK"

    def review(self):
        return iter(())

    def home(self):
        self.set_vacuum(False)
        self.sdk.start_homing()
        return self.wait()

    def move(self, target, speed_mm_s):
        self.sdk.start_move(target, speed_mm_s)
        return self.wait()

    def wait(self):
        while self.sdk.is_moving():
            self.link.wait(0.01)
        return self.sdk.mechanism.pose

    def touching(self):
        return self.sdk.mechanism.touching

    def set_vacuum(self, on):
        self.sdk.mechanism.set_vacuum(on)

    def halt(self):
        self.sdk.abort()


class TestSdkArm(DriverConformance):
    @pytest.fixture
    def rig(self):
        return RIG

    def driver(self, mechanism, clock):
        return partial(SdkArm, sdk=FakeSdk(mechanism, clock))


def test_the_suite_fails_a_driver_that_keeps_the_vacuum_on():
    class Leaky(SdkArm):
        def set_vacuum(self, on):
            super().set_vacuum(True)

    class Suite(DriverConformance):
        def driver(self, mechanism, clock):
            return partial(Leaky, sdk=FakeSdk(mechanism, clock))

    with pytest.raises(AssertionError):
        Suite().test_closing_switches_the_vacuum_off(RIG, stopped=False)


def test_no_port_is_opened_for_it():
    arm = open_arm(RIG, driver=partial(SdkArm, sdk=FakeSdk(None, None)))
    assert [check.text for check in arm.examine()] == ["The firmware is a fake SDK."]
    arm.close()


def test_the_rig_file_alone_is_not_enough_and_a_shipped_driver_needs_its_port():
    with pytest.raises(InputError, match="driver="):
        open_arm(RIG)
    with pytest.raises(ValueError, match=r"arm.port\s+Field required"):
        changed("grbl", arm={"port": None})
