"""Redraws stored pixels as the camera would see the same points from its new pose, so that they outlast a bump."""

from dataclasses import replace

from jigcell.calibration.evidence import Draft, PieceObservation, TargetObservation
from jigcell.calibration.model import Calibration, Pair, Sticker, pair
from jigcell.geometry.curves import Curve, as_curve


def sticker_seen_from(calibration: Calibration, sticker: Sticker, corners: Curve, arm: complex) -> Sticker:
    """The sticker, whose corners are at those points of the table, in a picture from that arm position."""
    a, b, c, d = map(pair, calibration.to_pixels(corners, arm, 0.0))
    return replace(sticker, arm_mm=pair(arm), corners_px=(a, b, c, d))


def redrawn(draft: Draft, new: Calibration) -> Draft:
    """The draft as if it had been measured with the camera's new pose, so that single steps can still be repeated."""
    old, evidence = draft.calibration, draft.evidence

    def moved(pixels: tuple[Pair, ...], arm_mm: Pair, height_mm: float) -> tuple[Pair, ...]:
        arm = complex(*arm_mm)
        return tuple(map(pair, new.to_pixels(old.to_table(as_curve(pixels), arm, height_mm), arm, height_mm)))

    def target(seen: TargetObservation) -> TargetObservation:
        return replace(seen, pixels=moved(seen.pixels, seen.arm_mm, 0.0))

    def piece(seen: PieceObservation) -> PieceObservation:
        return PieceObservation(seen.arm_mm, *moved((seen.centre_px, seen.tip_px), seen.arm_mm, old.thickness_mm))

    def sticker(seen: Sticker) -> Sticker:
        return sticker_seen_from(new, seen, old.sticker_on_table(seen), complex(*seen.arm_mm))

    evidence = replace(
        evidence,
        lens=tuple(map(target, evidence.lens)),
        axes=tuple(map(target, evidence.axes)),
        jogs=tuple(replace(jog, fiducial=sticker(jog.fiducial)) for jog in evidence.jogs),
        rests=tuple(replace(rest, sightings=tuple(map(piece, rest.sightings))) for rest in evidence.rests),
    )
    return Draft(replace(old, lens=new.lens, camera_mm=new.camera_mm, references=new.references), evidence)
