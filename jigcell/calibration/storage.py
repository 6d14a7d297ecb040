"""The calibration file, and the draft beside it that keeps the measurements."""

from pathlib import Path
from typing import TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from jigcell.calibration.evidence import Draft
from jigcell.calibration.model import Calibration
from jigcell.config import InputError, Rig
from jigcell.config.files import read_json, write_json

_Stored = TypeVar("_Stored", Calibration, Draft)
_REMEDY = "Run jigcell calibrate."
_MAX_MB = 5
_OPTIONAL = ("grip_s", "release_s")  # Left out when 0, so that earlier versions can read the file.
_MAX_DWELL_S = 10.0
# Each type is wrapped in a tuple because pydantic takes no config for a bare dataclass.
_STRICT = ConfigDict(allow_inf_nan=False, extra="forbid")
_CALIBRATION = TypeAdapter(tuple[Calibration], config=_STRICT)
_DRAFT = TypeAdapter(tuple[Draft], config=_STRICT)


def save_calibration(calibration: Calibration, path: Path) -> None:
    """Replace the file in one step, so that a power cut leaves the old one or the new."""
    _write(_CALIBRATION, calibration, path)


def load_calibration(path: Path, rig: Rig) -> Calibration:
    """Read a calibration to run with: one that has been verified, and that matches this rig file."""
    if not path.exists():
        raise InputError(f"The rig has no calibration: {path} does not exist. {_REMEDY}")
    calibration = _read(_CALIBRATION, path)
    _check(calibration, path, rig)
    if calibration.accuracy is None or calibration.references is None:
        raise InputError(f"The calibration {path} has not been verified. {_REMEDY}")
    return calibration


def draft_path(calibration_path: Path) -> Path:
    return calibration_path.with_name(f"{calibration_path.stem}.draft.json")


def check_replaceable(calibration_path: Path) -> None:
    """Refuse to save a calibration, or its draft, over a file that is something else."""
    for path, key in ((calibration_path, "lens"), (draft_path(calibration_path), "evidence")):
        if not path.exists():
            continue
        try:
            replaceable = key in read_json(path, "calibration", _MAX_MB)
        except InputError:  # Calibrating again is the remedy for a damaged calibration.
            replaceable = path.match("calibration*.json") and path.is_file()
        if not replaceable:
            raise InputError(
                f"{path} was not written by jigcell calibrate, and would be replaced. "
                "Move it, or set calibration in the rig file to another name."
            )


def save_draft(draft: Draft, path: Path) -> None:
    _write(_DRAFT, draft, path)


def load_draft(path: Path, rig: Rig) -> Draft:
    draft = _read(_DRAFT, path)
    _check(draft.calibration, path, rig)
    return draft


def _write(schema: TypeAdapter[tuple[_Stored]], content: _Stored, path: Path) -> None:
    stored = schema.dump_python((content,), mode="json")[0]
    calibration = stored.get("calibration", stored)
    for key in _OPTIONAL:
        if not calibration[key]:
            del calibration[key]
    try:
        write_json(path, stored)
    except OSError as error:
        raise InputError(f"Cannot write the calibration {path}: {error.strerror}. Check the folder.") from None


def _read(schema: TypeAdapter[tuple[_Stored]], path: Path) -> _Stored:
    content = read_json(path, "calibration", _MAX_MB)
    content.pop("format", None)
    try:
        return schema.validate_python((content,))[0]
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][1:]))
        raise InputError(f"The calibration {path} is damaged ({key}: {first['msg']}). {_REMEDY}") from None


def _check(calibration: Calibration, path: Path, rig: Rig) -> None:
    lens, references = calibration.lens, calibration.references
    sizes = [lens.px_per_mm, lens.height_mm, calibration.thickness_mm, *calibration.axis_scale]
    sizes += [abs(calibration.turn_scale), *([references.homings, len(references.fiducials)] if references else [])]
    if min(sizes) <= 0:
        raise InputError(f"The calibration {path} is damaged (a scale or a count is not positive). {_REMEDY}")
    if max(calibration.grip_s, calibration.release_s) > _MAX_DWELL_S:
        raise InputError(f"The calibration {path} is damaged (a wait is over {_MAX_DWELL_S:g} s). {_REMEDY}")
    for key, then, now in (
        ("camera.resolution_px", list(lens.resolution_px), list(rig.camera.resolution_px)),
        ("camera.mount", calibration.mount, rig.camera.mount),
        ("arm.safe_z_mm", calibration.safe_z_mm, rig.arm.safe_z_mm),
    ):
        if then != now:
            raise InputError(
                f"The calibration {path} was made with {key} {then}, but the rig file has {now}. "
                "Change it back, or run jigcell calibrate."
            )
    if not calibration.surface.covers(rig):
        raise InputError(
            f"The calibration {path} measured less of the table than the rig file's areas take up. "
            "Change them back, or run jigcell calibrate."
        )
