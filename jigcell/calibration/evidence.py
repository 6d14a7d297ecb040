"""Raw measurements, kept so that one step can be done again and everything refitted. Fields are the draft's keys."""

from dataclasses import dataclass

from jigcell.calibration.model import Calibration, Pair, Sticker, Touch
from jigcell.config import InputError


class CalibrationRefused(InputError):
    """The measurements cannot give a trustworthy calibration. Any earlier one stays in use."""


@dataclass(frozen=True)
class TargetObservation:
    """The printed target's corners in one picture: their places on the paper, and their pixels."""

    arm_mm: Pair
    places_mm: tuple[Pair, ...]
    pixels: tuple[Pair, ...]


@dataclass(frozen=True)
class PieceObservation:
    """The test piece in one picture, reduced to two points that are fixed on it."""

    arm_mm: Pair
    centre_px: Pair
    tip_px: Pair


@dataclass(frozen=True)
class PlacementObservation:
    """The arm's pose when it released the test piece, and the pictures of the piece lying there."""

    arm_mm: Pair
    turn_deg: float
    sightings: tuple[PieceObservation, ...]
    picked_mm: Pair | None = None
    """Where the arm had picked the piece up. If None, that is where it last released it."""


@dataclass(frozen=True)
class ManualTouch:
    """A touch that the operator made by jogging the cup down on the middle of a fiducial."""

    touch: Touch
    turn_deg: float
    fiducial: Sticker


@dataclass(frozen=True)
class Evidence:
    lens: tuple[TargetObservation, ...] = ()
    """Pictures in which the target may have lain anywhere."""
    axes: tuple[TargetObservation, ...] = ()
    """Pictures between which the target lay still, while the arm carried the camera over it."""
    probed: bool = False
    """Whether a contact switch measured the height map. If so, the fit leaves the map alone."""
    touches: tuple[Touch, ...] = ()
    """On a rig without a switch, the heights of the fiducials."""
    jogs: tuple[ManualTouch, ...] = ()
    rests: tuple[PlacementObservation, ...] = ()
    """The test piece's placements in order. Each time it was gripped again just where it had been released."""


@dataclass(frozen=True)
class Draft:
    """An unverified calibration, with the measurements that it was fitted to."""

    calibration: Calibration
    evidence: Evidence
