"""`calibrate --in-place`: what it reads, writes and reports."""

import math
from contextlib import closing, suppress
from pathlib import Path

from jigcell.app.assembly import closing_arm
from jigcell.app.frontend import Frontend
from jigcell.app.results import CalibrationResult
from jigcell.calibration import Calibration, CalibrationRefused, load_calibration, save_calibration
from jigcell.calibration.in_place import Recalibration, check_recalibration, recalibrate
from jigcell.calibration.reprojection import redrawn
from jigcell.calibration.storage import draft_path, load_draft, save_draft
from jigcell.config import InputError, Rig, load_rig
from jigcell.drivers import open_arm, open_camera


def recalibrate_rig(rig_file: Path, frontend: Frontend) -> CalibrationResult:
    rig = load_rig(rig_file)
    path = rig_file.parent / rig.calibration
    old = load_calibration(path, rig)
    check_recalibration(old)
    with (
        closing_arm(open_arm(rig, driver=frontend.extensions.driver)) as arm,
        closing(open_camera(rig, frontend.warn)) as camera,
        frontend.controlling(arm),
    ):
        try:
            result = recalibrate(rig, arm, camera, old, frontend.progress)
        except CalibrationRefused as refusal:
            raise CalibrationRefused(f"{refusal} The earlier calibration stays.") from None
    save_calibration(result.calibration, path)
    _update_draft(draft_path(path), rig, old, result.calibration)
    _report(old, result, frontend)
    frontend.say(f"Saved as {path}. A stopped run can go on with jigcell resume.")
    return CalibrationResult("complete", path.parent, path)


def _update_draft(path: Path, rig: Rig, old: Calibration, new: Calibration) -> None:
    """A draft that is missing, damaged or from another calibration is left alone. Runs do not read it."""
    with suppress(InputError):
        draft = load_draft(path, rig)
        if draft.calibration.references == old.references:
            save_draft(redrawn(draft, new), path)


def _report(old: Calibration, result: Recalibration, frontend: Frontend) -> None:
    new = result.calibration
    frontend.say(
        f"The camera had moved by {math.dist(old.camera_mm, new.camera_mm):.2f} mm, turned by "
        f"{abs(new.lens.roll_deg - old.lens.roll_deg):.2f} degrees, tilted by "
        f"{math.dist(old.lens.tilt_deg, new.lens.tilt_deg):.2f} degrees, and changed height by "
        f"{new.lens.height_mm - old.lens.height_mm:+.2f} mm."
    )
    if result.accuracy and (at := result.piece_at) is not None:
        frontend.say(
            f"Verified on the piece at x {at.real:.0f}, y {at.imag:.0f}, which is back in its place: "
            f"{result.accuracy.moves} turns missed by at most {result.accuracy.max_mm:.3f} mm."
        )
    else:
        frontend.warn(
            "No piece lies alone in a supply area, so the camera's offset comes from the fiducials only, to about "
            f"{result.homing_error_mm:.2f} mm. A run refines it. If a home switch or the table may have moved, lay any "
            "piece by itself in a supply area, and do this again."
        )
