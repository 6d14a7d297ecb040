"""The lens: its distortion, its tilt and its scale, from pictures of the target lying on the table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from jigcell.calibration.boards import TARGET, blur_mm
from jigcell.calibration.errors import CalibrationRefused
from jigcell.calibration.evidence import Draft, Sheet
from jigcell.calibration.fitting import fit
from jigcell.calibration.model import Calibration
from jigcell.calibration.points import Image, as_pairs, as_plane, linear_fit, pair, spread, table_point
from jigcell.calibration.session import CalibrationSession
from jigcell.calibration.spots import target_spot
from jigcell.config import InputError, Rig

LEAST_CORNERS = 8
_MOST_CORNERS = 80
"""From each picture. More would only slow the fit."""
_LEAST_PICTURES = 3
_LEAST_COVER = 0.3
_BLUR_MM, _BLUR_PX = 0.22, 2.0
_AROUND = (0, -1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j)


def measure_lens(session: CalibrationSession) -> None:
    station, head = session.station, session.calibration.mount == "head"
    if head:
        spots = [target_spot(session.rig) + 25 * way for way in _AROUND]
    else:
        middle, (width, height) = complex(*session.calibration.surface.centre_mm), session.calibration.surface.size_mm
        x_mm, y_mm = max(width / 2 - 70, 40), max(height / 2 - 70, 40)
        spots = [middle + complex(x_mm * way.real, y_mm * way.imag) for way in _AROUND]
        station.positioner.park(session.rig.camera.park_mm)
    sheets = []
    for spot in session.each("Measuring the lens", spots):
        session.lay_target(spots[0] if head else spot)
        view = station.look(table_point(spot))
        part, origin = view.around(spot, 260)
        sheets.append(read_sheet(part, session.calibration, view.arm, origin))
    found = _enough([sheet for sheet in sheets if sheet], session.calibration)
    session.calibration = _rescaled(session.calibration, found)
    session.refit(replace(session.evidence, lens=found))


def lens_from_photos(rig: Rig, draft: Draft, photos: Iterable[tuple[str, Image]], warn: Callable[[str], None]) -> Draft:
    """The same from saved pictures, each with its name, taken by the rig's camera where it is mounted."""
    sheets, (width, height) = [], rig.camera.resolution_px
    for name, image in photos:
        if image.shape[:2] != (height, width):
            raise InputError(
                f"{name} is {image.shape[1]} x {image.shape[0]} pixels, and camera.resolution_px is {width} x "
                f"{height}. Use photos from the rig's own camera, at the size that it runs at."
            )
        try:
            sheets.append(read_sheet(image, draft.calibration, target_spot(rig)))
        except CalibrationRefused as error:
            raise CalibrationRefused(f"{name}: {error}") from None
        if sheets[-1] is None:
            warn(f"Skipped {name}: the target was not found. It must show {LEAST_CORNERS} corners, not all in a line.")
    evidence = replace(draft.evidence, lens=_enough([sheet for sheet in sheets if sheet], draft.calibration))
    return Draft(fit(rig, _rescaled(draft.calibration, evidence.lens), evidence), evidence)


def read_sheet(image: Image, calibration: Calibration, arm: complex, origin: complex = 0j) -> Sheet | None:
    """None when too little of the target shows to be of use."""
    places, pixels = TARGET.find(image, calibration.lens.px_per_mm)
    if len(places) < LEAST_CORNERS or spread(places) < TARGET.square_mm / 3:
        return None
    blur = blur_mm(image, places, pixels)
    if blur > max(_BLUR_MM, _BLUR_PX / calibration.lens.px_per_mm):
        raise CalibrationRefused(
            f"The target's edges are blurred by {blur:.2f} mm or more. Focus the camera on the table, lock the focus, "
            "and wipe the lens."
        )
    some = np.random.default_rng(0).permutation(len(places))[:_MOST_CORNERS]
    return Sheet(pair(arm), tuple(map(pair, places[some])), tuple(map(pair, (pixels[some] + origin).round(3))))


def _enough(sheets: Sequence[Sheet], calibration: Calibration) -> tuple[Sheet, ...]:
    if len(sheets) < _LEAST_PICTURES:
        raise CalibrationRefused(
            f"{len(sheets)} pictures show enough of the target ({LEAST_CORNERS} corners, not all in a line), and "
            f"{_LEAST_PICTURES} are needed. Lay it in view, sharply focused, and evenly lit without glare."
        )
    pixels = as_pairs(np.concatenate([as_plane(sheet.pixels) for sheet in sheets])).astype(np.float32)
    used_px = np.prod(calibration.surface.size_mm) * calibration.lens.px_per_mm**2
    cover = cv2.contourArea(cv2.convexHull(pixels)) / min(np.prod(calibration.lens.resolution_px), used_px)
    if cover < _LEAST_COVER:
        raise CalibrationRefused(
            f"The target was seen in only {cover:.0%} of the picture. Show it in the middle and in each corner."
        )
    return tuple(sheets)


def _rescaled(calibration: Calibration, sheets: Sequence[Sheet]) -> Calibration:
    """The rig file's scale may be a rough guess."""
    scales = [abs(linear_fit(as_plane(sheet.places_mm), as_plane(sheet.pixels))[1]) for sheet in sheets]
    return replace(calibration, lens=replace(calibration.lens, px_per_mm=float(np.median(scales))))
