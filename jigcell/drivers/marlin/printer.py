"""Drives a 3D printer on its stock Marlin: the extruder's motor turns the nozzle, and the fan's output is the pump.

Settings are changed in the firmware's memory only, and are put back on closing.
"""

from collections.abc import Iterator

from jigcell.config import Rig
from jigcell.drivers.errors import NeedsOperator, RigFault
from jigcell.drivers.interfaces import ArmPose, Check
from jigcell.drivers.lift import Lift
from jigcell.drivers.link import Link
from jigcell.drivers.marlin.driver import Marlin
from jigcell.drivers.marlin.printer_settings import PrinterSettings, is_heating
from jigcell.drivers.marlin.replies import endstops, soft_limits, stored_settings
from jigcell.drivers.marlin.session import MarlinSession
from jigcell.drivers.printers import (
    BED_HOMING_MM_S,
    HEATER_WARNING,
    TurnCount,
    lift_clearance_mm,
    review_homing_spot,
    review_limits,
    was_heating,
)

_HEATERS_OFF = ("M104 S0", "M140 S0")
_PLAIN_EXTRUDER = ("M82", "M200 D0", "M220 S100", "M221 S100", "M302 P1")
"""Absolute, in millimetres, at full speed and flow, and allowed to move cold."""
_LEAST_STEPS = 7
"""Marlin drops a move of under six steps. One more allows for rounding."""
_MAX_EXTRUSION_MM = 200
"""Marlin's default for the longest move of E, which cannot be read."""
_MOVE_THE_SPOT = "build Marlin with another Z_SAFE_HOMING point"
_IF_GUESSED = ". If z homes elsewhere, write that in arm.z_home_mm"


def read_settings(session: MarlinSession) -> PrinterSettings:
    """Raises `NeedsOperator` if jigcell cannot work with this printer."""
    if any("SD printing byte" in line for line in session.try_send("M27") or []):
        raise NeedsOperator("The printer has a print under way. Let it finish, or stop it.")
    # Replies have no checksum, and these values are sent back.
    stored, again = (stored_settings(session.try_send("M503") or []) for _ in range(2))
    if stored != again:
        raise RigFault("The firmware's list of settings was garbled. Check the cable and its shielding.")
    travel, inputs = soft_limits(session.try_send("M211") or []), endstops(session.send("M119"))
    settings = PrinterSettings(stored, travel, frozenset(inputs))
    if not settings.is_box:
        raise NeedsOperator("jigcell cannot drive a delta or a SCARA. Use a Cartesian or CoreXY printer.")
    if not settings.e_steps_per_mm:
        raise NeedsOperator("The firmware does not tell its extruder's steps. Build it with M503 and an extruder.")
    return settings


class Printer(Marlin):
    """Implements `Arm`, `ReportsPosition` and `RestoresSettings`."""

    _usual_vacuum_on, _usual_vacuum_off = ("M106 S255",), ("M107",)

    def __init__(self, rig: Rig, link: Link) -> None:
        super().__init__(rig, link)
        self._letters = "XYZE"
        self._lift = Lift(link, rig.arm, "Marlin", lift_clearance_mm(rig))
        self._turn = TurnCount(link, rig)
        self._settings = PrinterSettings({}, {}, frozenset())

    def connect(self) -> str:
        self._turn.keep()
        name = super().connect()
        if not self._restorers:  # From then on the firmware would tell jigcell's own values.
            self._settings = read_settings(self._session)
        self._turn_units_per_deg = self._arm.turn_steps / 360 / (self._settings.e_steps_per_mm or 1)
        return name

    def position(self) -> ArmPose:
        pose = super().position()
        self._turn.follow(pose.turn_deg)
        return pose

    def halt(self) -> None:
        try:
            super().halt()
        finally:
            self._turn.keep()

    def restore_settings(self) -> None:
        try:
            super().restore_settings()
        finally:
            self._turn.keep()

    def _review_limits(self) -> Iterator[Check]:
        limits = self._settings.limits(self._arm.z_home_mm)
        yield from review_limits(self._rig, limits)
        if limits.homes_down:
            yield review_homing_spot(self._rig, limits.z_home_mm, _MOVE_THE_SPOT + _IF_GUESSED)
        low, high = self._arm.workspace.turn_deg
        if (high - low) * self._turn_units_per_deg > _MAX_EXTRUSION_MM:
            text = f"The firmware would skip a whole turn as too long an extrusion, over {_MAX_EXTRUSION_MM} mm."
            yield Check("problem", f"{text} Narrow arm.workspace.turn_deg, or correct arm.turn_steps.")
        if self._arm.sensing != "camera" and self._arm.switch.endstop == "z_min" and self._settings.has_bed_probe:
            text = "This printer has a bed probe, which may be what z_min reads."
            yield Check("warning", f"{text} Check that the contact switch shows there, or change arm.switch.endstop.")
        if is_heating(self._session.try_send("M105") or []):
            yield HEATER_WARNING

    def _prepare(self) -> None:
        session, overrides = self._session, list(self._settings.overrides(self._arm))
        self._restorers |= dict.fromkeys(("M302 P0", *(restore for _, restore in overrides)))
        super()._prepare()
        for command in (*_HEATERS_OFF, *_PLAIN_EXTRUDER, *(change for change, _ in overrides)):
            session.try_send(command)
        if self._arm.sensing != "camera" and self._arm.switch.endstop == "z_min":
            session.try_send("M121")  # Some builds watch the endstops at all times, and would cut a press short.
        turn_deg = self._turn.resume(self.position().turn_deg)
        session.send(f"G92 E{turn_deg * self._turn_units_per_deg:.3f}")

    def _home_axes(self) -> None:
        session, timeout_s, down = self._session, self._arm.motion_timeout_s, self._settings.homes_down
        if not down:
            session.send("G28 Z", timeout_s)
        self._home_sideways(self._lift_clear() if down else None)
        if down:
            self._lift.forget()
            session.send("G28 Z", timeout_s)
        if is_heating(session.try_send("M105") or []):
            for command in _HEATERS_OFF:
                session.try_send(command)
            raise was_heating()
        session.try_send("M420 S0")  # Homing may have switched levelling on, which moves z with x and y.
        if down:
            self._check_homing_spot()

    def _home_sideways(self, unmade_lift_mm: float | None) -> None:
        # A stall is only felt at speed, so a printer that homes that way keeps its own.
        gentle = self._arm.moving_bed and not self._settings.homes_by_stalling
        slowed = self._settings.override("M203", {"Y": BED_HOMING_MM_S}) if gentle else None
        if slowed:
            self._restorers[slowed[1]] = None
            self._session.send(slowed[0])
        # A build that refuses moves before homing has skipped the lift, and makes it when G28 asks.
        raised = "" if unmade_lift_mm is None else f" R{unmade_lift_mm:.1f}"
        self._session.send(f"G28 X Y{raised}", self._arm.motion_timeout_s)
        if slowed:
            self._session.send(slowed[1])
            del self._restorers[slowed[1]]

    def _check_homing_spot(self) -> None:
        """Only now does Marlin show where z homes. Calibration finds a wrong guess before any piece is laid out."""
        here = self.position()
        check = review_homing_spot(self._rig, (here.x_mm, here.y_mm), _MOVE_THE_SPOT)
        if check.level == "problem":
            self._run(here, here.at_z(self._arm.safe_z_mm), self._arm.z_speed_mm_s)
            raise NeedsOperator(check.text)

    def _has_stepped(self, start: ArmPose, target: ArmPose, counts_before: str | None) -> bool:
        """M114 counts no steps of E, so a turn's are reckoned."""
        if abs(target.turn_deg - start.turn_deg) * self._arm.turn_steps / 360 >= _LEAST_STEPS:
            return True
        return bool(start.distance_mm(target)) and super()._has_stepped(start, target, counts_before)
