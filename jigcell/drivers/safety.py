"""The one layer of safety over every driver."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from jigcell.config import Rig
from jigcell.drivers import workspace
from jigcell.drivers.errors import Held, NeedsOperator, NoContact, Refused, RigFault
from jigcell.drivers.interfaces import Arm, ArmPoint, ArmPose, Check, ReportsPosition, RestoresSettings
from jigcell.drivers.link import Link

_ARRIVED_MM, _ARRIVED_DEG = 0.15, 1.0
"""How far the reported position may be from the target. It allows for firmware that reports whole motor steps."""
_STILL = 5e-4
"""A shorter move is not sent: it is less than G-code's last decimal."""
_SEARCH_SPRING = 0.75
"""The share of the spring's travel that a press may go below the expected height. The rest is left for braking."""
_BLIND_SPRING = 0.2
"""That share on a rig without a switch. It leaves enough travel for a piece that rides on top of another."""
_BLIND_FIRM_SPRING = 0.76
"""That share for a firm press without a switch. It is still firm if the seat is 0.5 mm lower than thought."""
_FIRM_SPRING, _MAX_SPRING = 0.62, 0.92
"""That share for a firm press, and the most that it may use on a piece that does not go down."""
_LONG_DESCENT_SPRING = 2.0
"""A descent of more spring travels than this starts in coarse steps, if the rig has them. A press is shorter."""
_AT_REST_S = 0.1
"""After standing still for longer, the machine is asked whether a person has held or moved it meanwhile."""
_PAUSE_POLL_S = 0.02


class SafeArm:
    """Moves only when homed, only inside the workspace, and sideways only at safe height.

    One thread drives it. `stop`, `pause`, `resume` and `step` may come from any other, or from a signal handler.
    """

    def __init__(self, rig: Rig, driver: Arm, link: Link) -> None:
        self.busy = False
        """Whether a command is under way."""
        self.paused = False
        """Whether it is waiting at a checkpoint."""
        self.pausing = False
        """Whether it will wait at the next checkpoint."""
        self.while_paused: Callable[[], None] | None = None
        """Called again and again, in the driving thread, while it waits at a checkpoint."""
        self._rig, self._settings, self._space = rig, rig.arm, rig.arm.workspace
        self._driver, self._link = driver, link
        self._pose: ArmPose | None = None
        self._stepping = self._vacuum = self._connected = False
        self._rest_ends_s = 0.0
        self.set_dwells(rig.vacuum.grip_s, rig.vacuum.release_s)

    @property
    def homed(self) -> bool:
        return self._pose is not None

    @property
    def known_pose(self) -> ArmPose | None:
        """The pose after the last move, for any thread to read. None until it is homed."""
        return self._pose

    @property
    def pose(self) -> ArmPose:
        if self._pose is None:
            self._link.check_stop()
            raise Refused("The arm's position is unknown. Home it first.")
        return self._pose

    def reaches(self, point: ArmPoint) -> bool:
        return workspace.reaches(self._space, point)

    def turn_range_deg(self, point: ArmPoint) -> tuple[float, float]:
        return workspace.turn_range_deg(self._space, point)

    def examine(self) -> list[Check]:
        """Connect, and check all that can be checked without moving."""
        with self._guarded():
            self._pose = None
            self._link.open()
            try:
                name = self._driver.connect()
            except RigFault as fault:
                if not isinstance(fault, Held):
                    self._link.port.close()  # Opening it afresh resets many boards.
                raise
            self._connected = True
            return [Check("ok", f"The firmware is {name}."), *self._driver.review()]

    def home(self) -> None:
        """Connect or reconnect, let go of any piece where it is, lift, home, and go to safe height."""
        # The replies have no checksum, and one that was damaged can look like a wrong setting. So ask twice.
        if self._problem() and (problem := self._problem()):
            raise NeedsOperator(problem)
        with self._guarded():
            self._pose, self._vacuum = self._driver.home(), False
            self._rest_ends_s = self._link.after(_AT_REST_S)
        # The switches may lie outside the workspace, and a turn axis without one starts anywhere.
        start = workspace.nearest_in_box(self._space, self.pose.point)
        self.travel(start, sum(self.turn_range_deg(start)) / 2)

    def travel(self, point: ArmPoint, turn_deg: float | None = None) -> None:
        """Go to safe height, then to the point, turning on the way. No turn keeps the present one if the wrist can."""
        start = self.pose.at_z(self._settings.safe_z_mm)
        if turn_deg is None:
            low, high = self.turn_range_deg(point)
            turn_deg = min(max(start.turn_deg, low), high)
        end = ArmPose(point.x_mm, point.y_mm, start.z_mm, turn_deg)
        workspace.require_inside(self._space, end)
        legs = workspace.route(self._space, start, end)
        with self._guarded():
            self._to_safe_height()
            for leg in legs:
                self._move(leg, self._settings.speed_mm_s)

    def rise(self) -> None:
        self._require_homed()
        with self._guarded():
            self._to_safe_height()

    def press(self, expected_z_mm: float, clear_z_mm: float, *, stray_mm: float = 0.0) -> float | None:
        """Go fast to `clear_z_mm`, above anything that can be there, then slowly down. The nozzle stays down.

        Returns the z at which the switch closed, or None on a rig without one. Raises `NoContact` if it never does.
        If it closes on the fast part, the work stops, unless the caller expects that a stray piece may stand up to
        `stray_mm` above the clear height. For a height that has not been measured, give the safe height as clear.
        """
        workspace.require_inside(self._space, self.pose.at_z(expected_z_mm))
        if not expected_z_mm <= clear_z_mm or expected_z_mm >= self._settings.safe_z_mm:
            raise Refused(f"Refused to press to z {expected_z_mm:.2f}: it is above the clear or the safe height.")
        blind = self._settings.sensing == "camera"
        depth_mm = self._rig.nozzle.spring_travel_mm * (_BLIND_SPRING if blind else _SEARCH_SPRING)
        floor_mm = max(expected_z_mm - depth_mm, self._space.z_mm[0])
        with self._guarded():
            self._move(self.pose.at_z(min(clear_z_mm, self._settings.safe_z_mm)), self._settings.z_speed_mm_s)
            if blind:
                self._move(self.pose.at_z(floor_mm), self._settings.press_speed_mm_s)
                return None
            if closed_early := self._driver.touching():
                self._back_off()
            contact_mm = self._descend_to_contact(floor_mm)
            too_high = closed_early and contact_mm is not None and contact_mm > clear_z_mm + stray_mm
            if contact_mm is not None and not too_high:
                return contact_mm
            self._to_safe_height()
        if too_high:
            raise NeedsOperator(
                f"The contact switch closed early, at z {contact_mm:.2f}, where nothing should stand above "
                f"{clear_z_mm:.2f} (x {self.pose.x_mm:.0f}, y {self.pose.y_mm:.0f}). Take away what lies there. If "
                "the table or the nozzle was changed, correct table.z_mm and run jigcell calibrate."
            )
        raise NoContact(floor_mm)

    def press_harder(self, seat_z_mm: float, highest_z_mm: float) -> None:
        """Press something firmly down to its seat, but stay within the spring's travel if it stays at the highest."""
        spring_mm = self._rig.nozzle.spring_travel_mm
        share = _BLIND_FIRM_SPRING if self._settings.sensing == "camera" else _FIRM_SPRING
        floor_mm = max(seat_z_mm - share * spring_mm, highest_z_mm - _MAX_SPRING * spring_mm, self._space.z_mm[0])
        if floor_mm < self.pose.z_mm:
            with self._guarded():
                self._move(self.pose.at_z(floor_mm), self._settings.press_speed_mm_s)

    def jog_z(self, z_mm: float) -> float | None:
        """Move straight up or down, for setting a rig up. Going down is slow, and returns the z of any contact."""
        target = self.pose.at_z(z_mm)
        workspace.require_inside(self._space, target)
        with self._guarded():
            if z_mm > self.pose.z_mm or self._settings.sensing == "camera":
                self._move(target, self._settings.press_speed_mm_s)
            elif not self._driver.touching():
                return self._descend_to_contact(z_mm)
        return None

    def set_dwells(self, grip_s: float, release_s: float) -> None:
        """Set how long `grip` and `release` wait for the vacuum. At first the waits are the rig file's."""
        self._grip_s, self._link.release_s = grip_s, release_s

    def grip(self) -> None:
        self._switch_vacuum(True, self._grip_s)

    def release(self) -> None:
        self._switch_vacuum(False, self._link.release_s)

    def touching(self) -> bool | None:
        """Whether the contact switch is closed; None on a rig without one."""
        if self._settings.sensing == "camera":
            return None
        self._require_homed()
        with self._guarded():
            return self._driver.touching()

    def vacuum_reading(self) -> float | None:
        if self._rig.vacuum.sensor is None:
            return None
        self._require_homed()
        with self._guarded():
            return self._driver.vacuum_reading()

    def seal(self) -> float | None:
        """The vacuum reading on a scale from 0, the rig file's open cup, to 1, its sealed one."""
        sensor, reading = self._rig.vacuum.sensor, self.vacuum_reading()
        if sensor is None or reading is None:
            return None
        return (reading - sensor.open_reading) / (sensor.sealed_reading - sensor.open_reading)

    def holding(self) -> bool | None:
        """Whether a piece seals the cup. None without a sensor, or when its reading fails or is halfway."""
        seal = self.seal()
        return None if seal is None or 0.4 < seal < 0.6 else seal > 0.5

    def checkpoint(self) -> None:
        """A safe point: waits here, at safe height, while paused. Raises `Stopped` after a stop."""
        self._link.check_stop()
        if not self.pausing:
            return
        if self.homed:
            self.rise()
        self.paused = True
        try:
            while self.pausing and not self._stepping:
                if self.while_paused:
                    self.while_paused()
                time.sleep(_PAUSE_POLL_S)  # People act in real time, whatever clock the machine is on.
                self._link.check_stop()
        finally:
            self.paused = self._stepping = False

    def pause(self) -> None:
        self.pausing = True

    def resume(self) -> None:
        self.pausing = self._stepping = False

    def step(self) -> None:
        """Run on to the next checkpoint, and wait there."""
        self._stepping, self.pausing = self.paused, True

    def stop(self) -> None:
        """Halt the move under way. Every call from now on, `home` included, raises `Stopped` until `clear_stop`."""
        self._link.stopped = True

    def clear_stop(self) -> None:
        """The operator wants the machine to move again. It must be homed first."""
        self._pose, self._link.stopped = None, False

    def close(self) -> None:
        """Leave no pump running and no motor held unattended, and give the port back."""
        with self._link.urgent():
            with suppress(RigFault):
                if self._link.stopped and self._connected:
                    self._driver.halt()
            with suppress(RigFault):
                if self._vacuum:
                    self._driver.set_vacuum(False)
            with suppress(RigFault):
                if isinstance(self._driver, RestoresSettings):
                    self._driver.restore_settings()
        self._pose, self._vacuum, self._connected = None, False, False
        self._link.port.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Whatever cuts a command short halts the machine, and makes its position unknown."""
        self._link.check_stop()
        self.busy = True
        try:
            yield
            self._link.check_stop()
        except BaseException as error:
            self._pose, self._connected = None, False
            with self._link.urgent():
                try:
                    self._driver.halt()
                except RigFault as found:
                    if isinstance(found, Held) and isinstance(error, RigFault):
                        raise found from None  # The person's hold matters more, and may be the cause.
            raise
        finally:
            self.busy = False

    def _problem(self) -> str | None:
        return next((check.text for check in self.examine() if check.level == "problem"), None)

    def _require_homed(self) -> None:
        _ = self.pose

    def _switch_vacuum(self, on: bool, dwell_s: float) -> None:
        self._require_homed()
        with self._guarded():
            self._vacuum = True  # Until it is known to be off.
            self._driver.set_vacuum(on)
            self._vacuum = on
            self._link.wait(dwell_s)

    def _to_safe_height(self) -> None:
        self._move(self.pose.at_z(self._settings.safe_z_mm), self._settings.z_speed_mm_s)

    def _move(self, target: ArmPose, speed_mm_s: float) -> None:
        if target.distance_mm(self.pose) > _STILL or abs(target.turn_deg - self.pose.turn_deg) > _STILL:
            self._require_undisturbed()
            self._arrive(target, self._driver.move(target, speed_mm_s))

    def _require_undisturbed(self) -> None:
        if self._link.passed(self._rest_ends_s) and isinstance(self._driver, ReportsPosition):
            reported = self._driver.position()
            if not _agree(reported, self.pose):
                raise NeedsOperator(
                    f"The arm was left at {self.pose}, and has been moved to {reported}. Resume when all is clear."
                )

    def _arrive(self, target: ArmPose, reported: ArmPose) -> None:
        if not _agree(reported, target):
            raise RigFault(
                f"The arm was sent to {target}, and reports {reported}. "
                "Check that arm.workspace is within the firmware's limits."
            )
        self._pose, self._rest_ends_s = target, self._link.after(_AT_REST_S)

    def _back_off(self) -> None:
        """Rise to safe height, so that the height of whatever closed the switch early can be measured."""
        self._to_safe_height()
        if self._driver.touching():
            raise NeedsOperator(
                "The contact switch is closed at safe height. Free the nozzle, or check the switch's wiring."
            )

    def _descend_to_contact(self, floor_mm: float) -> float | None:
        top_mm, speed_mm_s = self.pose.z_mm, self._settings.press_speed_mm_s
        if self._settings.sensing == "probe" and top_mm - floor_mm > 0.01:
            self._require_undisturbed()
            contact_mm, rest = self._driver.probe(floor_mm, speed_mm_s)
            self._arrive(self.pose.at_z(floor_mm if contact_mm is None else max(rest.z_mm, floor_mm)), rest)
            if contact_mm is None or workspace.within(contact_mm, (rest.z_mm, top_mm), _ARRIVED_MM):
                return contact_mm
            raise RigFault(
                f"The firmware reports contact at z {contact_mm:.2f}, off the press's path. Check the cable."
            )
        switch = self._settings.switch
        if switch.coarse_step_mm and top_mm - floor_mm > _LONG_DESCENT_SPRING * self._rig.nozzle.spring_travel_mm:
            if self._step_down(floor_mm, switch.coarse_step_mm) is None:
                return None
            # A switch opens higher than it closes, so one step back may not be enough.
            while self.pose.z_mm < top_mm and self._driver.touching():
                self._move(self.pose.at_z(min(self.pose.z_mm + switch.coarse_step_mm, top_mm)), speed_mm_s)
        return self._step_down(floor_mm, switch.step_mm)

    def _step_down(self, floor_mm: float, step_mm: float) -> float | None:
        while (above_mm := self.pose.z_mm) - floor_mm > 0.01:
            self._move(self.pose.at_z(max(above_mm - step_mm, floor_mm)), self._settings.press_speed_mm_s)
            if self._driver.touching():
                return (above_mm + self.pose.z_mm) / 2
        return None


def _agree(reported: ArmPose, wanted: ArmPose) -> bool:
    return reported.distance_mm(wanted) <= _ARRIVED_MM and abs(reported.turn_deg - wanted.turn_deg) <= _ARRIVED_DEG
