"""The steps that try the machine with its owner: the axes, the contact switch, the table's height and the vacuum."""

from jigcell.app.setup.rig_file import Direction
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
_AMPLE_DWELL_S = 1.5  # Calibration measures what the vacuum really needs.
_MIN_SEAL_SHARE = 0.05  # A sealed cup changes the sensor's reading by more than this share.
_DIRECTIONS: dict[Direction, str] = {
    "left": "To the left",
    "right": "To the right",
    "away": "Away from me",
    "towards": "Towards me",
}
_OPPOSITE: dict[Direction, Direction] = {"left": "right", "right": "left", "away": "towards", "towards": "away"}
_OTHER_OUTPUTS = {
    "flood": ("No: try the flood coolant output (M8)", ["M8"], ["M9"]),
    "mist": ("No: try the mist coolant output (M7)", ["M7"], ["M9"]),
    "spindle": ("No: try the spindle output (M3). No spindle or laser is connected", ["M3 S1000"], ["M5"]),
}
"""A Grbl's outputs, each with its button's label and the commands that switch it on and off."""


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
        raise problem("The switch reads closed with the nozzle free. Free its spring, or invert it in the firmware.")
    if not session.switch_has_closed:
        raise problem(
            "The switch never read closed. Check that it clicks as soon as the spring gives, and that it is wired "
            "between the probe input and ground. Hold it in for a second or two."
        )


def find_table(session: Session) -> None:
    file = session.file
    rig = file.load()
    low, high = file.progress.z_travel_mm or rig.arm.workspace.z_mm
    if not (file.is_owners("arm.safe_z_mm") or file.is_owners("table.z_mm")):
        rig = file.preview({"arm.workspace.z_mm": [low, high], "arm.safe_z_mm": high})
    session.homed_arm(rig)
    session.confirm(
        "Lay the mat",
        "Fix a flat, matt mat to the table, and take everything else off. Choose a colour that puzzles have little of.",
        button="Done. Move to the middle",
    )
    session.rehearse(OperatorTask.PREPARE)
    session.go(middle_of(rig))
    text = ["The nozzle must be over the bare mat, near its middle. If it is not, jog it there."]
    button = "Find the table by touch" if has_switch(rig) else "It is there"
    session.ask(Prompt("Find the table", text, {"next": button}, jog=["x", "y"]))
    z_mm = round(find_height(session, rig, "table", rig.arm.workspace.z_mm[0]), 2)
    if high - z_mm < _MIN_ABOVE_MM or z_mm - low < _MIN_BELOW_MM:
        raise problem(
            f"The table is at z {z_mm:g}, and z runs from {low:g} to {high:g}. The nozzle needs {_MIN_ABOVE_MM:g} mm "
            f"of travel above the table and {_MIN_BELOW_MM:g} mm below. Move the nozzle in its mount, or the table."
        )
    session.record(
        {
            "table.z_mm": z_mm,
            "arm.safe_z_mm": min(round(z_mm + _SAFE_ABOVE_MM), high),
            "arm.workspace.z_mm": [max(round(z_mm - _FLOOR_BELOW_MM), low), high],
            "calibrating.target_mm": [round(session.position.real), round(session.position.imag)],
        }
    )
    rig = file.load()
    found = f"It is at z {rig.table.z_mm:g}. After a new homing, sideways moves are made at z {rig.arm.safe_z_mm:g}."
    session.confirm("Found the table", found, button="Go on")


def find_height(session: Session, rig: Rig, what: str, floor_mm: float) -> float:
    """The z at which the cup meets what is under it: by the switch, or led by the owner. The nozzle rises again."""
    arm = session.arm
    if not has_switch(rig):
        text = [
            f"Step the nozzle down until the cup just drags on a slip of paper on the {what}. End with small steps."
        ]
        session.ask(Prompt(f"Lead the cup down to the {what}", text, {"next": "It just touches"}, jog=["z"]))
        while nudge := session.rehearse(OperatorTask.JOG):
            arm.jog_z(arm.pose.z_mm + nudge[2])
        z_mm = arm.pose.z_mm
        arm.rise()
        return z_mm
    session.page.working(f"Going down slowly, to feel for the {what}")
    arm.jog_z(floor_mm)
    touched, rough_mm = arm.touching(), arm.pose.z_mm
    arm.rise()
    if not touched:
        raise problem(f"The nozzle went down to z {floor_mm:g} and felt no {what}. Raise the table, or lower the cup.")
    clear_mm = min(rough_mm + rig.nozzle.spring_travel_mm, rig.arm.safe_z_mm)
    touches = []
    for _ in range(2):
        touches.append(arm.press(rough_mm, clear_mm) or 0.0)
        arm.jog_z(clear_mm)
    arm.rise()
    if abs(touches[0] - touches[1]) > _MAX_REPEAT_MM:
        raise problem(f"Two touches of the {what} differ by over {_MAX_REPEAT_MM} mm. Make the mat and switch firm.")
    return sum(touches) / 2


def check_vacuum(session: Session) -> None:
    rig = session.file.load()
    arm = session.homed_arm(rig)
    text = "The nozzle will come down on a piece, switch the vacuum on, and lift it."
    session.confirm("Try the vacuum", text, button="Move to the middle")
    session.go(target_position(rig))
    session.confirm("Lay a piece under the cup", "Put its broad middle under the cup.", button="Done. Pick it up")
    session.rehearse(OperatorTask.LAY_PIECE)
    session.page.working("Picking the piece up")
    dwell_s = max(rig.vacuum.grip_s, rig.vacuum.release_s, 0 if session.emulated else _AMPLE_DWELL_S)
    arm.set_dwells(dwell_s, dwell_s)
    open_reading = _reading_when_empty(arm) if rig.vacuum.sensor else None
    _press_on_piece(rig, arm)
    arm.grip()
    sealed_reading = arm.vacuum_reading()
    arm.rise()
    outputs = _other_outputs(rig)
    choices = {"next": "Yes. Put it down", "no": "No"} | {key: label for key, (label, _, _) in outputs.items()}
    choice = session.ask(Prompt("Does the piece hang from the cup?", [], choices)).choice
    session.page.working("Putting the piece down")
    _press_on_piece(rig, arm)
    arm.release()
    arm.rise()
    if choice in outputs:
        session.file.write({"vacuum.on_commands": outputs[choice][1], "vacuum.off_commands": outputs[choice][2]})
        check_vacuum(session)
        return
    if choice == "no":
        raise problem(
            "If the pump ran, look for a leak, and check that the cup sits flat on the piece. If it did not, check its "
            "supply and wiring, and vacuum.on_commands in the rig file."
        )
    if session.ask(Prompt("Did the piece stay on the table?", [], {"next": "Yes", "no": "No"})).choice == "no":
        raise problem("The cup must be vented when the vacuum goes off. Fit a three-way valve, or check its wiring.")
    if rig.vacuum.sensor:
        _record_readings(session, open_reading, sealed_reading)


def _other_outputs(rig: Rig) -> dict[str, tuple[str, list[str], list[str]]]:
    in_use = list(rig.vacuum.on_commands) or ["M8"]
    return {
        key: output
        for key, output in _OTHER_OUTPUTS.items()
        if rig.arm.protocol == "grbl" and output[1] != in_use and not (key == "spindle" and rig.arm.servo_s)
    }


def _reading_when_empty(arm: SafeArm) -> float | None:
    arm.grip()
    reading = arm.vacuum_reading()
    arm.release()
    return reading


def _press_on_piece(rig: Rig, arm: SafeArm) -> None:
    arm.press(rig.table.z_mm + rig.pieces.thickness_mm, rig.arm.safe_z_mm)


def _record_readings(session: Session, empty: float | None, sealed: float | None) -> None:
    if empty is None or sealed is None or abs(sealed - empty) <= _MIN_SEAL_SHARE * max(abs(sealed), abs(empty)):
        raise problem(
            "The vacuum sensor does not tell a held piece from an empty cup. Correct vacuum.sensor in the rig file, "
            "or remove it, and the camera checks each grip instead."
        )
    session.record({"vacuum.sensor.open_reading": round(empty, 3), "vacuum.sensor.sealed_reading": round(sealed, 3)})


def middle_of(rig: Rig) -> complex:
    """A place that is likely to be over the table."""
    space = rig.arm.workspace
    if space.ring or rig.calibrating.target_mm:
        return target_position(rig)
    return complex(sum(space.x_mm), sum(space.y_mm)) / 2
