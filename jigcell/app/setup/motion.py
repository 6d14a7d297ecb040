"""The steps that try the machine with its owner: the axes, the contact switch and the table's height."""

import math

from jigcell.app.setup.progress import Direction
from jigcell.app.setup.session import Session, problem
from jigcell.calibration.positioner import has_switch
from jigcell.calibration.session import target_position
from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask, SetupRequest
from jigcell.console.setup_page import Prompt
from jigcell.drivers import SafeArm

# All assumed.
_SHOW_MM, _SHOW_Z_MM, _SHOW_DEG = 20.0, 2.0, 90.0  # How far each axis moves, for the owner to see.
_SAFE_ABOVE_MM = 16.0  # Clears the highest stack of thick pieces.
_MIN_ABOVE_MM = 8.0  # Clears two pieces with a third on the cup.
_FLOOR_BELOW_MM, _MIN_BELOW_MM = 6.0, 2.0  # The nozzle may go this far below the table's height, into its spring.
_MAX_REPEAT_MM = 0.3  # Between two touches of one place.
_ABOVE_BED_MM = 60.0  # A printer travels this high until its table is found. Its homing passes lower than that.
_BESIDE_SPOT_MM = 50.0  # How far from a printer's homing spot the table is first touched.
_STUCK_CLOSED = "The switch reads closed with the nozzle free. Free its spring, or invert it in the firmware."
_DIRECTIONS: dict[Direction, str] = {
    "left": "To the left",
    "right": "To the right",
    "away": "Away from me",
    "towards": "Towards me",
}
_OPPOSITE: dict[Direction, Direction] = {"left": "right", "right": "left", "away": "towards", "towards": "away"}


def check_axes(session: Session) -> None:
    rig = session.file.load()
    arm = session.homed_arm(rig)
    session.confirm(
        "Watch each axis move",
        "Stand in front of the machine. Each axis makes one short, slow move, and you say what you saw.",
        button=f"Move x by {_SHOW_MM:g} mm",
    )
    x = _direction_of(session, rig, "x", f"y then moves by {_SHOW_MM:g} mm")
    y = _direction_of(session, rig, "y", f"the nozzle then goes down by {_SHOW_Z_MM:g} mm")
    if y in (x, _OPPOSITE[x]):
        raise problem("x and y moved along the same line. Check each motor's plug, and the firmware's kinematics.")
    _check_z(session, arm)
    _check_turn(session, arm)
    session.file.progress.directions = {"x": x, "y": y}


def _direction_of(session: Session, rig: Rig, axis: str, then: str) -> Direction:
    """The move is towards the middle of the table, so that it has room whichever way the axis is wired."""
    start, unit = session.position, 1 if axis == "x" else 1j
    sign = 1 if ((middle_of(rig) - start) / unit).real >= 0 else -1
    text = ["If it is the bed that moves, say which way the nozzle went across the bed.", f"Once you answer, {then}."]
    choices = {**{str(key): label for key, label in _DIRECTIONS.items()}, "none": "It did not move, or not straight"}
    prompt = Prompt(f"Which way did the nozzle go in {axis}?", text, choices | {"again": "Show me again"})
    session.go(start + sign * _SHOW_MM * unit)
    while (choice := session.ask(prompt).choice) == "again":
        session.go(start)
        session.go(start + sign * _SHOW_MM * unit)
    seen = next((key for key in _DIRECTIONS if key == choice), None)
    if seen is None:
        raise problem(f"Switch the power off, and check the plug, pulley and belt of {axis}, and arm.axes.")
    return seen if sign > 0 else _OPPOSITE[seen]


def _check_z(session: Session, arm: SafeArm) -> None:
    text = [f"Once you answer yes, it rises again, and turns by {_SHOW_DEG:g} degrees."]
    choices = {"next": "Yes, nearer", "wrong": "No", "again": "Show me again"}
    choice = "again"
    while choice == "again":
        session.page.working("Moving")
        arm.rise()
        arm.jog_z(arm.pose.z_mm - _SHOW_Z_MM)
        choice = session.ask(Prompt("Did the nozzle come nearer to the table?", text, choices)).choice
    if choice == "wrong":
        raise problem("z must count upwards. Reverse the z motor in the firmware, or check its plug if it stood still.")
    arm.rise()


def _check_turn(session: Session, arm: SafeArm) -> None:
    point, start_deg = arm.pose.point, arm.pose.turn_deg
    low, high = arm.turn_range_deg(point)
    first_deg = max(min(start_deg, high - _SHOW_DEG), low)
    turn_deg = min(_SHOW_DEG, high - first_deg)
    text = ["Either direction is fine. A scrap of tape on the nozzle makes it easier to see."]
    choices = {"next": "Yes", "wrong": "No, much more or less", "again": "Show me again"}
    choice = "again"
    while choice == "again":
        session.page.working("Turning")
        arm.travel(point, first_deg)
        arm.travel(point, first_deg + turn_deg)
        choice = session.ask(Prompt(f"Did the nozzle turn by about {turn_deg:.0f} degrees?", text, choices)).choice
    if choice == "wrong":
        raise problem(
            "The turn must count in degrees. Check its motor's plug, and its steps for each degree in the firmware. "
            "For a servo, correct arm.servo_s and arm.workspace.turn_deg in the rig file."
        )


def check_switch(session: Session) -> None:
    rig = session.file.load()
    if not has_switch(rig):
        session.confirm(
            "This rig has no contact switch",
            "The camera alone will judge the joins, and you will lead the nozzle down to the table yourself.",
            "If you fit a switch, set arm.sensing in the rig file, and do this step again.",
            button="Go on",
        )
        return
    session.homed_arm(rig)
    text = ["Push the nozzle up with a finger until the lamp lights, then let go. Nothing moves meanwhile."]
    choices = {"next": "Done", "none": "My nozzle has no switch"}
    if session.ask(Prompt("Try the contact switch", text, choices, show=["switch"])).choice == "none":
        session.file.write({"arm.sensing": "camera"})
        return
    if session.emulated:
        session.rehearse(SetupRequest(setup="push_nozzle"))
        session.read_switch()
        session.rehearse(SetupRequest(setup="let_nozzle_go"))
    if session.read_switch():
        raise problem(_STUCK_CLOSED)
    if not session.switch_has_closed:
        raise problem(
            "The switch never read closed. Check that it clicks as soon as the spring gives, and that it is wired "
            "to the input that the step Machine named. Hold it in for a second or two."
        )


def find_table(session: Session) -> None:
    file = session.file
    rig, own_limits = file.load(), file.is_owners("arm.workspace.z_mm")
    low, high = rig.arm.workspace.z_mm if own_limits else file.progress.z_travel_mm or rig.arm.workspace.z_mm
    if not file.is_owners("arm.safe_z_mm", "table.z_mm"):  # The table may have changed since it was last found.
        safe_z_mm = first_safe_z_mm(low, high, homes_down=bool(rig.arm.z_home_mm))
        rig = file.preview({"arm.workspace.z_mm": [low, high], "arm.safe_z_mm": safe_z_mm})
    session.homed_arm(rig)
    text = ["Fix a flat, matt mat to the table, and take all else off. Choose a colour that puzzles have little of."]
    if rig.arm.z_home_mm:
        text.append("On a printer, put a 6 mm board under it. Cut both away round the dashed ring, where z homes.")
    session.confirm("Lay the mat", *text, button="Done. Move to the middle")
    session.rehearse(OperatorTask.PREPARE)
    session.go(middle_of(rig))
    text = ["The nozzle must be over the bare mat, near its middle. If it is not, jog it there."]
    button = "Lower the nozzle until it touches" if has_switch(rig) else "It is there"
    session.ask(Prompt("Find the table", text, {"next": button}, jog=["x", "y"]))
    z_mm = round(find_height(session, rig, "table", rig.arm.workspace.z_mm[0]), 2)
    if high - z_mm < _MIN_ABOVE_MM or z_mm - low < _MIN_BELOW_MM:
        remedy = "Widen arm.workspace.z_mm, or move" if own_limits else "Move"
        raise problem(
            f"The table is at z {z_mm:g}, and z runs from {low:g} to {high:g}. The nozzle needs {_MIN_ABOVE_MM:g} mm "
            f"of travel above the table and {_MIN_BELOW_MM:g} mm below. {remedy} the table or the nozzle's mount."
        )
    values: dict[str, object] = {"table.z_mm": z_mm, "arm.safe_z_mm": min(round(z_mm + _SAFE_ABOVE_MM), high)}
    if not own_limits:
        values["arm.workspace.z_mm"] = [max(round(z_mm - _FLOOR_BELOW_MM), low), high]
    session.record(values)
    if not file.is_owners("calibrating.target_mm"):
        file.write({"calibrating.target_mm": [round(session.position.real), round(session.position.imag)]})
    found = f"The cup met it at z {z_mm:g}. From now on, sideways moves are made at z {file.load().arm.safe_z_mm:g}."
    session.confirm("Found the table", found, button="Go on")


def first_safe_z_mm(low_mm: float, high_mm: float, *, homes_down: bool) -> float:
    """The height of sideways moves until the table is found."""
    return min(low_mm + _ABOVE_BED_MM, high_mm) if homes_down else high_mm


def find_height(session: Session, rig: Rig, what: str, floor_mm: float) -> float:
    """The z at which the cup meets what is under it: by the switch, or led by the owner. The nozzle rises again."""
    arm = session.arm
    if not has_switch(rig):
        text = [f"Step the nozzle down until the cup just drags on a slip of paper on the {what}. End in small steps."]
        session.ask(Prompt(f"Lead the cup down to the {what}", text, {"next": "It just touches"}, jog=["z"]))
        while nudge := session.rehearse(OperatorTask.JOG):
            arm.jog_z(arm.pose.z_mm + nudge[2])
        z_mm = arm.pose.z_mm
        arm.rise()
        return z_mm
    if arm.touching():
        raise problem(_STUCK_CLOSED)
    session.page.working(f"Going down slowly, to feel for the {what}")
    if (first_mm := arm.jog_z(floor_mm)) is None:
        arm.rise()
        raise problem(
            f"The nozzle went down to z {floor_mm:g} and felt no {what}. If the cup met it, the switch has failed: do "
            "the step Switch again. If it did not, lower the floor in arm.workspace.z_mm, or raise the table."
        )
    arm.rise()
    second_mm = arm.press(first_mm, min(first_mm + rig.nozzle.spring_travel_mm, rig.arm.safe_z_mm))
    arm.rise()
    if second_mm is None or abs(first_mm - second_mm) > _MAX_REPEAT_MM:
        raise problem(f"Two touches of the {what} differ by over {_MAX_REPEAT_MM} mm. Make the mat and switch firm.")
    return (first_mm + second_mm) / 2


def middle_of(rig: Rig) -> complex:
    """A place that is likely to be over the table."""
    space = rig.arm.workspace
    if space.ring or rig.calibrating.target_mm:
        return target_position(rig)
    middle = complex(sum(space.x_mm), sum(space.y_mm)) / 2
    if rig.arm.z_home_mm and abs((spot := complex(*rig.arm.z_home_mm)) - middle) < _BESIDE_SPOT_MM:
        return spot + math.copysign(_BESIDE_SPOT_MM, (middle - spot).real)
    return middle
