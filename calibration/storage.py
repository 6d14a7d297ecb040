"""The calibration file."""

from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError

from calibration.model import Calibration
from config import InputError, Rig
from config.files import read_json, write_json

_REMEDY = "Run jigcell calibrate."
# The tuple is there to carry the settings, which pydantic does not take for a bare dataclass.
_SCHEMA = TypeAdapter(tuple[Calibration], config=ConfigDict(allow_inf_nan=False, extra="forbid"))


def save_calibration(calibration: Calibration, path: Path) -> None:
    """Replace the file in one step, so that a power cut leaves the old one or the new."""
    try:
        write_json(path, _SCHEMA.dump_python((calibration,), mode="json")[0])
    except OSError as error:
        raise InputError(f"Cannot write the calibration {path}: {error.strerror}. Check the folder.") from None


def load_calibration(path: Path, rig: Rig) -> Calibration:
    """Read a calibration to run with: one that has proved itself, on a rig like this one."""
    calibration = load_draft(path, rig)
    if calibration.accuracy is None:
        raise InputError(f"The calibration {path} has not been verified. {_REMEDY}")
    return calibration


def load_draft(path: Path, rig: Rig) -> Calibration:
    """Read a calibration of this rig, finished or not."""
    if not path.exists():
        raise InputError(f"The rig has no calibration: {path} does not exist. {_REMEDY}")
    content = read_json(path, "calibration")
    content.pop("format", None)
    try:
        (calibration,) = _SCHEMA.validate_python((content,))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][1:]))
        raise InputError(f"The calibration {path} is damaged ({key}: {first['msg']}). {_REMEDY}") from None
    if (
        min(
            calibration.lens.px_per_mm, calibration.lens.height_mm, *calibration.axis_scale, abs(calibration.turn_scale)
        )
        <= 0
    ):
        raise InputError(f"The calibration {path} is damaged (a scale is not positive). {_REMEDY}")
    for key, then, now in (
        ("camera.resolution_px", list(calibration.lens.resolution_px), list(rig.camera.resolution_px)),
        ("camera.mount", calibration.mount, rig.camera.mount),
        ("arm.safe_z_mm", calibration.safe_z_mm, rig.arm.safe_z_mm),
    ):
        if then != now:
            raise InputError(
                f"The calibration {path} was made with {key} {then}, but the rig file has {now}. "
                "Change it back, or run jigcell calibrate."
            )
    return calibration
