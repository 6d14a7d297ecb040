"""The step that tries the vacuum on a piece, with the owner watching."""

from jigcell.app.setup.rig_file import Values
from jigcell.app.setup.session import Session, problem
from jigcell.calibration.session import target_position
from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask
from jigcell.console.setup_page import Prompt
from jigcell.drivers import SafeArm

# Both assumed.
_AMPLE_DWELL_S = 1.5  # Calibration measures what the vacuum really needs.
_MIN_SEAL_SHARE = 0.05  # A sealed cup changes the sensor's reading by more than this share.
_GRBL_OUTPUTS = {
    "flood": ("No: try the flood coolant output (M8)", "M8", "M9"),
    "mist": ("No: try the mist coolant output (M7)", "M7", "M9"),
    "spindle": ("No: try the spindle output (M3). No spindle or laser is connected", "M3 S1000", "M5"),
}
"""Each with its button's label, and the commands that switch it on and off."""


def check_vacuum(session: Session) -> None:
    """Another output is written in the rig file only once it has worked."""
    output: Values = {}
    while True:
        rig = session.file.preview(output)
        readings = _pick_up(session, rig)
        others = _other_outputs(rig)
        choices = {"next": "Yes. Put it down", "no": "No"} | {key: _GRBL_OUTPUTS[key][0] for key in others}
        choice = session.ask(Prompt("Does the piece hang from the cup?", [], choices)).choice
        if choice not in others:
            break
        session.arm.release()
        output = {"vacuum.on_commands": [_GRBL_OUTPUTS[choice][1]], "vacuum.off_commands": [_GRBL_OUTPUTS[choice][2]]}
    if choice == "no":
        raise problem(
            "If the pump ran, look for a leak, and check that the cup sits flat on the piece. If it did not, check its "
            "supply and wiring, and vacuum.on_commands in the rig file."
        )
    session.page.working("Putting the piece down")
    _press_on_piece(rig, session.arm)
    session.arm.release()
    session.arm.rise()
    if session.ask(Prompt("Did the piece stay on the table?", [], {"next": "Yes", "no": "No"})).choice == "no":
        raise problem("The cup must be vented when the vacuum goes off. Fit a three-way valve, or check its wiring.")
    session.record({**output, **(_sensor_values(*readings) if rig.vacuum.sensor else {})})


def _pick_up(session: Session, rig: Rig) -> tuple[float | None, float | None]:
    """Returns the sensor's readings with the cup empty, and with the piece on it."""
    arm = session.homed_arm(rig)
    text = "The nozzle will come down on a piece, switch the vacuum on, and lift it."
    session.confirm("Try the vacuum", text, button="Move to the middle")
    session.go(target_position(rig))
    session.confirm("Lay a piece under the cup", "Put its broad middle under the cup.", button="Done. Pick it up")
    session.rehearse(OperatorTask.LAY_PIECE)
    session.page.working("Picking the piece up")
    dwell_s = max(rig.vacuum.grip_s, rig.vacuum.release_s, 0 if session.emulated else _AMPLE_DWELL_S)
    arm.set_dwells(dwell_s, dwell_s)
    empty = None
    if rig.vacuum.sensor:
        arm.grip()
        empty = arm.vacuum_reading()
        arm.release()
    _press_on_piece(rig, arm)
    arm.grip()
    sealed = arm.vacuum_reading()
    arm.rise()
    return empty, sealed


def _press_on_piece(rig: Rig, arm: SafeArm) -> None:
    arm.press(rig.table.z_mm + rig.pieces.thickness_mm, rig.arm.safe_z_mm)


def _other_outputs(rig: Rig) -> list[str]:
    in_use = rig.vacuum.on_commands or ("M8",)
    return [
        key
        for key, (_, on, _) in _GRBL_OUTPUTS.items()
        if rig.arm.protocol == "grbl" and (on,) != in_use and not (key == "spindle" and rig.arm.servo_s)
    ]


def _sensor_values(empty: float | None, sealed: float | None) -> Values:
    if empty is None or sealed is None or abs(sealed - empty) <= _MIN_SEAL_SHARE * max(abs(sealed), abs(empty)):
        raise problem(
            "The vacuum sensor does not tell a held piece from an empty cup. Correct vacuum.sensor in the rig file, "
            "or remove it, and the camera checks each grip instead."
        )
    return {"vacuum.sensor.open_reading": round(empty, 3), "vacuum.sensor.sealed_reading": round(sealed, 3)}
