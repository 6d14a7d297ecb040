"""Drives a Klipper that has the sections and macros of jigcell.cfg."""

from collections.abc import Iterator

from jigcell.config import Rig
from jigcell.config.commands import is_known_safe
from jigcell.drivers.errors import NeedsOperator, RigFault
from jigcell.drivers.gcode import UnknownCommand, axis_words, feed_word
from jigcell.drivers.interfaces import ArmPose, Check, move_time_s
from jigcell.drivers.klipper import replies
from jigcell.drivers.klipper.replies import Report, Settings
from jigcell.drivers.klipper.review import ADD_CONFIG, VACUUM, homes_by_stalling, limits_of, review_settings, unusable
from jigcell.drivers.klipper.session import KlipperSession
from jigcell.drivers.lift import Lift, would_drag
from jigcell.drivers.link import Link
from jigcell.drivers.printers import BED_HOMING_MM_S, HEATER_WARNING, TurnCount, lift_clearance_mm, was_heating

_REPORT = "JIGCELL_REPORT"
_STEPPER = "MANUAL_STEPPER STEPPER=jigcell_turn"
_GUARD = f"SET_GCODE_VARIABLE MACRO={_REPORT} VARIABLE=homing VALUE="
"""While it is 1, the contact switch shuts Klipper down."""
_CLEAR_TRANSFORMS = ("BED_MESH_CLEAR", "SET_SKEW CLEAR=1", "SET_GCODE_OFFSET X=0 Y=0 Z=0")
_SWITCH_DELAY = "G4 P20"
"""The board reports the switch a few milliseconds after it has closed."""
_START_S = 1.0
"""Klipper schedules a move or an output 0.25 s ahead, and looks for its end every 0.1 s. This allows for both."""
_TIME_ALLOWANCE = 3
_NEVER_IDLE_S, _DEFAULT_IDLE_S = 10_000_000, 600


def read_settings(session: KlipperSession) -> Settings:
    """Raises `NeedsOperator` if jigcell cannot work with this Klipper."""
    try:
        settings = replies.settings(session.send("JIGCELL_SETTINGS"))
    except UnknownCommand:
        raise NeedsOperator(f"Klipper answers, but printer.cfg lacks jigcell's lines. {ADD_CONFIG}") from None
    if reason := unusable(settings):
        raise NeedsOperator(reason)
    try:
        limits_of(settings)
    except KeyError:
        raise replies.unreadable("JIGCELL_SETTINGS") from None
    return settings


class Klipper:
    """Implements `Arm`, `ReportsPosition` and `RestoresSettings`."""

    def __init__(self, rig: Rig, link: Link) -> None:
        self._rig, self._arm, self._link = rig, rig.arm, link
        self._session = KlipperSession(link, rig.arm)
        self._lift = Lift(link, rig.arm, "Klipper", lift_clearance_mm(rig))
        self._turn = TurnCount(link, rig)
        self._settings: Settings = {}
        self._at = ArmPose(0, 0, 0, 0)
        self._has_changed_settings = False

    def connect(self) -> str:
        self._turn.keep()
        self._session.start()
        self._settings = read_settings(self._session)
        return replies.version(self._session.send("M115"))

    def review(self) -> Iterator[Check]:
        yield from review_settings(self._rig, self._settings)
        for command in filter(is_known_safe, self._arm.start_commands):  # The others wait for homing: they might move.
            try:
                self._session.send(command, lasts_s=_START_S)
            except UnknownCommand:
                yield Check("warning", f"Klipper does not know {command}. Correct arm.start_commands.")
        report = self._report()
        if report.heating:
            yield HEATER_WARNING
        if report.touching:
            text = "The contact switch is closed. If the nozzle is in the air, add or remove the ! before its pin."
            yield Check("warning", text)

    def home(self) -> ArmPose:
        session, limits = self._session, limits_of(self._settings)
        self._prepare()
        self.set_vacuum(False)
        self._link.wait(self._link.release_s)
        if limits.homes_down:
            self._lift_clear(limits.travel["z_mm"][0])
        else:
            self._wait_for("G28 Z")
        # A stall is only felt at speed, so a printer that homes that way keeps its own.
        gentle = self._arm.moving_bed and not homes_by_stalling(self._settings)
        session.send(self._velocity_limit(BED_HOMING_MM_S if gentle else None, self._arm.acceleration_mm_s2))
        self._wait_for(f"{_GUARD}1", "G28 X Y", f"{_GUARD}0")
        if limits.homes_down:
            self._lift.forget()
            self._wait_for(f"{_GUARD}1", "G28 Z", f"{_GUARD}0")
        # Homing macros may have changed any of this.
        session.send(*_CLEAR_TRANSFORMS, "G90", "M220 S100", optional=True)
        session.send(self._velocity_limit(None, self._arm.acceleration_mm_s2))
        self._at = self.position()
        return self._at

    def move(self, target: ArmPose, speed_mm_s: float) -> ArmPose:
        arm, start, self._at = self._arm, self._at, target
        length_mm, turn_deg = start.distance_mm(target), abs(target.turn_deg - start.turn_deg)
        printer = self._settings["printer"]
        top_mm_s = printer.get("max_z_velocity" if target.z_mm != start.z_mm else "max_velocity", speed_mm_s)
        lasts_s = move_time_s(length_mm, min(speed_mm_s, top_mm_s), arm.acceleration_mm_s2)
        lasts_s += move_time_s(turn_deg, arm.turn_speed_deg_s, arm.turn_acceleration_deg_s2)
        # The feed is along x, y and z. Only a turn by itself takes it as its own.
        feed = feed_word(speed_mm_s if length_mm >= 1e-3 else arm.turn_speed_deg_s)
        words = axis_words(arm.axes.letters, start, target)
        return self._checked(self._run(f"G1 {words} {feed}", lasts_s, target.z_mm < start.z_mm)).pose

    def position(self) -> ArmPose:
        return self._checked(self._report()).pose

    def probe(self, z_mm: float, speed_mm_s: float) -> tuple[float | None, ArmPose]:
        raise RigFault("Klipper's probing move cannot be given a depth. Write sensing: switch, or camera.")

    def touching(self) -> bool:
        return self._checked(self._report()).touching

    def set_vacuum(self, on: bool) -> None:
        usual = f"SET_PIN PIN=jigcell_vacuum VALUE={on:d}" if VACUUM in self._settings else "M106" if on else "M107"
        commands = (self._rig.vacuum.on_commands if on else self._rig.vacuum.off_commands) or (usual,)
        if on or self._session.started:
            self._session.send(*commands, "M400", lasts_s=_START_S + self._arm.reply_timeout_s)
        else:  # Closing, after a halt.
            self._session.send_unconfirmed(*commands)

    def vacuum_reading(self) -> float | None:
        return None

    def halt(self) -> None:
        try:
            self._session.halt()
        finally:
            self._turn.keep()

    def restore_settings(self) -> None:
        self._turn.keep()
        if not self._has_changed_settings:
            return
        self._has_changed_settings = False
        idle_s = self._settings.get("idle_timeout", {}).get("timeout", _DEFAULT_IDLE_S)
        commands = self._velocity_limit(None, None), f"SET_IDLE_TIMEOUT TIMEOUT={idle_s:.0f}", f"{_STEPPER} GCODE_AXIS="
        if self._session.started:
            self._session.send(*commands)
        elif not self._session.moving:  # Or else it was shut down, and a restart restores them.
            self._session.send_unconfirmed(*commands)

    def _prepare(self) -> None:
        arm, session = self._arm, self._session
        self._has_changed_settings = True
        session.send("TURN_OFF_HEATERS", "G90", "M220 S100", *_CLEAR_TRANSFORMS, optional=True)
        self._wait_for("M400")
        for command in arm.start_commands:
            if not is_known_safe(command):
                session.send(command, optional=True)
        attach = (
            f"{_STEPPER} GCODE_AXIS={arm.axes.turn} LIMIT_VELOCITY={arm.turn_speed_deg_s:.1f} "
            f"LIMIT_ACCEL={arm.turn_acceleration_deg_s2:.1f}"
        )
        detach = f"{_STEPPER} GCODE_AXIS="
        # The motor's position is reported only while it is an axis, and can be set only while it is not.
        turn_deg = self._turn.resume(replies.report(session.send(detach, attach, _REPORT)).pose.turn_deg)
        never_idle = f"SET_IDLE_TIMEOUT TIMEOUT={_NEVER_IDLE_S}"
        session.send(detach, f"{_STEPPER} ENABLE=1 SET_POSITION={turn_deg:.3f}", attach, never_idle, lasts_s=_START_S)

    def _lift_clear(self, lowest_mm: float) -> None:
        """Klipper moves no axis that is not homed, so it is told that z is at its lowest, for this one move up."""
        report = self._report()
        known = "z" in report.homed
        z_mm = report.pose.z_mm if known else lowest_mm
        if (top_mm := self._lift.plan(z_mm)) is not None:
            speed_mm_s = min(self._arm.press_speed_mm_s, self._arm.z_speed_mm_s)
            if not known:
                self._session.send(f"SET_KINEMATIC_POSITION Z={z_mm:.3f} SET_HOMED=Z", lasts_s=_START_S)
            # Relative, in case another program has left a G92.
            self._session.send("G91")
            report = self._run(f"G1 Z{top_mm - z_mm:.3f} {feed_word(speed_mm_s)}", self._arm.motion_timeout_s, True)
            self._session.send(
                "G90", *["SET_KINEMATIC_POSITION SET_HOMED= CLEAR_HOMED=Z"] * (not known), lasts_s=_START_S
            )
        if report.touching:
            raise would_drag()

    def _run(self, command: str, lasts_s: float, reads_switch: bool) -> Report:
        """The move is acknowledged by itself, so that silence is found without waiting for as long as it lasts."""
        self._session.moving = True
        self._session.send(command)
        limit_s = min(_START_S + _TIME_ALLOWANCE * lasts_s, self._arm.motion_timeout_s)
        answer = self._session.send(*[_SWITCH_DELAY] * reads_switch, "M400", _REPORT, lasts_s=limit_s)
        self._session.moving = False
        return replies.report(answer)

    def _wait_for(self, *commands: str) -> None:
        self._session.moving = True
        self._session.send(*commands, lasts_s=self._arm.motion_timeout_s)
        self._session.moving = False

    def _report(self) -> Report:
        return replies.report(self._session.send(_REPORT))

    def _checked(self, report: Report) -> Report:
        if report.heating:
            self._session.send("TURN_OFF_HEATERS")
            raise was_heating()
        if report.homed != "xyz":
            raise RigFault("Klipper has lost its position, as after a restart or M84. Keep other programs off it.")
        self._turn.follow(report.pose.turn_deg)
        return report

    def _velocity_limit(self, speed_mm_s: float | None, acceleration_mm_s2: float | None) -> str:
        """None is printer.cfg's own value. Klipper would accept more than that, so it is the limit."""
        top_speed, top_acceleration = (self._settings["printer"][key] for key in ("max_velocity", "max_accel"))
        speed = min(speed_mm_s or top_speed, top_speed)
        acceleration = min(acceleration_mm_s2 or top_acceleration, top_acceleration)
        return f"SET_VELOCITY_LIMIT VELOCITY={speed:.1f} ACCEL={acceleration:.1f}"
