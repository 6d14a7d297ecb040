"""The step that checks the light and the focus, and measures the camera and one piece."""

import math
from dataclasses import replace

import numpy as np

from jigcell.app.setup.motion import find_height
from jigcell.app.setup.rig_file import Values
from jigcell.app.setup.session import Session, problem, slowed
from jigcell.app.setup.tasks import PageOperator
from jigcell.calibration import Calibration, Station
from jigcell.calibration.evidence import Evidence
from jigcell.calibration.first_look import (
    Mounting,
    find_target,
    height_by_parallax,
    mounting_of,
    mounting_on_head,
    mounting_when_fixed,
    with_mirroring,
)
from jigcell.calibration.positioner import has_switch
from jigcell.calibration.session import CalibrationPiece, CalibrationSession, target_position
from jigcell.calibration.steps.camera import measure_axes, measure_lens
from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask, TaskReply
from jigcell.config.table import LARGEST_OVER_PITCH
from jigcell.console.setup_page import Prompt
from jigcell.drivers.cameras.video import CONTROLS
from jigcell.geometry.curves import as_points, signed_area

# All assumed.
_LARGEST_OVER_THIS = 1.15  # The distance across a box's largest piece, over that across the one that is measured.
_THICKNESS_MM = (0.7, 5.0)  # Beyond these, the cup met something else.
_CLEAR_OF_TABLE_MM = 4.0  # A fixed camera sees the head mark with the cup this low.
_INSET_MM = 2.0  # Of the first parking place, from the ends of travel.


def measure_camera(session: Session) -> None:
    rig = session.file.load()
    session.homed_arm(rig)
    session.confirm(
        "Check the light and the mat",
        "Take everything off the mat, and switch on the light that you will always use. Daylight changes: shut it out.",
        button="Done. Move to the middle",
    )
    session.rehearse(OperatorTask.PREPARE)
    session.go(target_position(rig))
    session.camera.open(rig)
    _adjust(session)
    text = ["The checks follow the live picture. A warning does not stop you, but makes runs less reliable."]
    session.ask(
        Prompt(
            "Light and mat",
            text,
            {"next": "Go on, and lower the cup to the mat" if has_switch(rig) else "Go on"},
            show=["light", "mat"],
        )
    )
    # Each homing leaves z a little different, so the piece's thickness needs the table's height from this one.
    table_mm = find_height(session, rig, "table", rig.arm.workspace.z_mm[0])
    measure = _on_head if rig.camera.mount == "head" else _fixed
    values, calibration = measure(session, rig)
    rig = slowed(session.file.preview(values))
    bench = CalibrationSession(
        Station(rig, session.arm, session.camera, calibration), Evidence(), PageOperator(session), session.page.working
    )
    piece = bench.piece(learn_offset=True)
    thickness_mm = _thickness_mm(session, bench, table_mm)
    mounting = mounting_of(bench.calibration, session.position)
    if rig.camera.mount == "head":
        session.page.working("Measuring the camera's height")
        mounting = replace(mounting, height_mm=height_by_parallax(bench.station, piece, bench.piece_at, thickness_mm))
    sizes = {"pieces.thickness_mm": round(thickness_mm, 1), "pieces.largest_mm": _largest_mm(piece)}
    session.record({**values, **_as_values(mounting), **sizes})
    session.file.progress.mirrored = mounting.mirrored
    _show_result(session)


def _on_head(session: Session, rig: Rig) -> tuple[Values, Calibration]:
    text = [
        "Print both pages at 100% on matt paper, and check that the ruler on them is 150 mm long.",
        "Tape the page with the large chessboard down flat, with the chessboard's middle under the cup.",
    ]
    session.ask(Prompt("Lay the target", text, {"next": "Done"}, show=["target"]))
    session.rehearse(OperatorTask.LAY_TARGET, session.position)
    target_at = session.position
    controls = _focus(session, "Done. Measure the camera: the arm moves about", may_jog=True)
    session.page.working("Measuring the camera")
    values = {**controls, **_as_values(mounting_on_head(session.arm, session.camera, target_at))}
    rig = session.file.preview(values)
    station = Station(rig, session.arm, session.camera, Calibration.nominal(rig))
    lens_steps = CalibrationSession(station, Evidence(), lambda _: TaskReply(), session.page.working)  # It lies there.
    measure_lens(lens_steps)
    measure_axes(lens_steps)
    session.confirm("Take the target away", "Keep it: calibration needs it again.", button="Done. Move to the middle")
    session.rehearse(OperatorTask.CLEAR)
    return values, station.calibration


def _fixed(session: Session, rig: Rig) -> tuple[Values, Calibration]:
    text = [
        "Print both pages at 100% on matt paper, and check that the ruler on them is 150 mm long.",
        "Cut out a head mark, and stick it on top of the head, level and above the nozzle.",
        "Then jog until the mark is as near to the middle of the picture as it can be, with 40 mm of travel to spare.",
    ]
    session.ask(Prompt("Stick the head mark on", text, {"next": "Done. Park the arm"}, jog=["x", "y"], show=["target"]))
    middle = session.position
    session.go(_first_parking_place(rig, middle))
    text = ["The arm waits here while pictures are taken. If it hides any of the table, jog it out of the way."]
    session.ask(Prompt("Park the arm", text, {"next": "It is out of the way"}, jog=["x", "y"]))
    park = session.position
    session.confirm("Lay the target", "Lay the page with the large chessboard flat, in the middle of the picture.")
    session.rehearse(OperatorTask.LAY_TARGET, middle)
    controls = _focus(session, "Done", may_jog=False)
    px_per_mm, _ = find_target(session.camera.capture())
    session.confirm(
        "Take the target away", "Keep it for later.", button="Done. Measure the camera: the arm moves about"
    )
    session.rehearse(OperatorTask.CLEAR)
    session.page.working("Measuring the camera")
    mounting = mounting_when_fixed(session.arm, session.camera, middle, px_per_mm, rig.table.z_mm + _CLEAR_OF_TABLE_MM)
    values = {**controls, **_as_values(mounting), "camera.park_mm": [round(park.real, 1), round(park.imag, 1)]}
    return values, with_mirroring(Calibration.nominal(session.file.preview(values)), mounting.mirrored)


def _first_parking_place(rig: Rig, middle: complex) -> complex:
    if rig.camera.park_mm:
        return complex(*rig.camera.park_mm)
    xs, ys = ((low + _INSET_MM, high - _INSET_MM) for low, high in (rig.arm.workspace.x_mm, rig.arm.workspace.y_mm))
    return max((complex(x, y) for x in xs for y in ys), key=lambda corner: abs(corner - middle))


def _focus(session: Session, button: str, *, may_jog: bool) -> Values:
    """Returns the camera's own controls, so that every run can have the same."""
    text = [
        *["If the chessboard fills less than half of the picture, jog until it does."] * may_jog,
        "Turn the lens until the meter is highest, then fix it with a dab of glue or tape.",
    ]
    choices = {"next": button} | ({"again": "Let the camera adjust itself again"} if session.camera.is_device else {})
    prompt = Prompt("Focus on the target", text, choices, jog=["x", "y"] if may_jog else [], show=["focus", "light"])
    while True:
        controls = _adjust(session)
        if session.ask(prompt).choice == "next":
            return controls


def _adjust(session: Session) -> Values:
    names = [name for name in CONTROLS if not session.file.is_owners(f"camera.{name}")]
    return {f"camera.{name}": value for name, value in session.camera.adjust(names).items()}


def _thickness_mm(session: Session, bench: CalibrationSession, table_mm: float) -> float:
    rig = bench.rig
    session.page.working("Measuring the piece")
    bench.station.positioner.approach(bench.calibration.table_to_arm(bench.piece_at))
    floor_mm = max(table_mm - 1, rig.arm.workspace.z_mm[0])
    thickness_mm = find_height(session, rig, "piece", floor_mm) - table_mm
    if not _THICKNESS_MM[0] < thickness_mm < _THICKNESS_MM[1]:
        raise problem(
            f"The piece seems {thickness_mm:.1f} mm thick. Lay a single piece squarely under the cup, on the bare mat."
        )
    return thickness_mm


def _largest_mm(piece: CalibrationPiece) -> int:
    pitch_mm = math.sqrt(abs(signed_area(as_points(piece.outline))))
    across_mm = float(np.abs(piece.outline - piece.outline[:, None]).max())
    return math.ceil(max(LARGEST_OVER_PITCH * pitch_mm, _LARGEST_OVER_THIS * across_mm))


def _as_values(mounting: Mounting) -> Values:
    return {
        "camera.px_per_mm": round(mounting.px_per_mm, 2),
        "camera.height_mm": round(mounting.height_mm),
        "camera.centre_mm": [round(mounting.centre_mm.real, 1), round(mounting.centre_mm.imag, 1)],
        "camera.roll_deg": round(mounting.roll_deg, 1),
    }


def _show_result(session: Session) -> None:
    rig = session.file.load()
    camera, (width, height) = rig.camera, rig.camera.resolution_px
    rows = [
        ("What", "Measured"),
        ("The picture's span", f"{width / camera.px_per_mm:.0f} x {height / camera.px_per_mm:.0f} mm"),
        ("The lens's height", f"{camera.height_mm:g} mm"),
        (
            "Its offset from the nozzle" if camera.mount == "head" else "Its middle",
            "x {:g}, y {:g}".format(*camera.centre_mm),
        ),
        ("The pieces", f"{rig.pieces.thickness_mm:g} mm thick, and up to {rig.pieces.largest_mm:g} mm across"),
    ]
    text = ["Try it: click on the piece in the picture, and the cup moves over it."]
    session.ask(Prompt("The camera is measured", text, {"next": "Go on"}, rows=rows, jog=["x", "y"], show=["click"]))
