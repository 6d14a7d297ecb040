"""Raw measurements, kept so that one step can be done again and everything fitted anew."""

from dataclasses import dataclass

from jigcell.calibration.model import Calibration, Sticker, Touch
from jigcell.calibration.points import Pair


@dataclass(frozen=True)
class Sheet:
    """One picture of the target."""

    arm_mm: Pair
    places_mm: tuple[Pair, ...]
    pixels: tuple[Pair, ...]


@dataclass(frozen=True)
class Sighting:
    """One picture of the test piece, reduced to two points that are fixed on it."""

    arm_mm: Pair
    centre_px: Pair
    tip_px: Pair


@dataclass(frozen=True)
class PlacementObservation:
    """The test piece lying where the arm let go of it, and gripped it again."""

    arm_mm: Pair
    turn_deg: float
    sightings: tuple[Sighting, ...]


@dataclass(frozen=True)
class Jog:
    """The operator brought the cup down on the middle of a fiducial."""

    touch: Touch
    turn_deg: float
    fiducial: Sticker


@dataclass(frozen=True)
class Evidence:
    lens: tuple[Sheet, ...] = ()
    """The target may have lain anywhere in each."""
    axes: tuple[Sheet, ...] = ()
    """The target lay still while the arm carried the camera over it."""
    probed: bool = False
    """A contact switch has measured the height map, which the camera is not to overrule."""
    touches: tuple[Touch, ...] = ()
    """Without a switch: the few heights known, on the fiducials."""
    jogs: tuple[Jog, ...] = ()
    rests: tuple[PlacementObservation, ...] = ()
    """In order, each carried on from the one before."""


@dataclass(frozen=True)
class Draft:
    """A calibration in the making."""

    calibration: Calibration
    evidence: Evidence
