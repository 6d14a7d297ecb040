"""How far a calibration is from explaining the evidence."""

from collections.abc import Mapping
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from jigcell.calibration.evidence import Evidence, Sheet
from jigcell.calibration.model import Calibration
from jigcell.calibration.points import Plane, as_plane, linear_fit

Indices = NDArray[np.int_]
Mask = NDArray[np.bool_]


class Kind(Enum):
    """Each kind of miss, with the least scatter that is believed of it."""

    CORNER = "pixels", 0.15
    """A corner of the target, from its place among the others in the same picture."""
    SHEET = "mm", 0.015
    """The whole target, from where the other pictures put it."""
    SHEET_ANGLE = "degrees", 0.02
    PARALLAX = "mm", 0.02
    """The test piece, between two looks from different sides."""
    CARRY = "mm", 0.025
    """The test piece, from where the arm's move should have put it."""
    CARRY_ANGLE = "degrees", 0.05
    TOUCH = "mm", 0.08
    """The table's height, from where the cup met it."""

    def __init__(self, unit: str, floor: float) -> None:
        self.unit, self.floor = unit, floor


class Residuals:
    """The poses of the target and the piece are no unknowns of the fit: each is solved in closed form."""

    def __init__(self, evidence: Evidence, start: Calibration, print_scale: float) -> None:
        sheets = (*evidence.lens, *evidence.axes)
        self._sheet = np.repeat(np.arange(len(sheets)), [len(sheet.pixels) for sheet in sheets])
        self._places = print_scale * np.concatenate([_places_as_seen(sheet, start) for sheet in sheets])
        self._pixels = np.concatenate([as_plane(sheet.pixels) for sheet in sheets])
        self._arms = as_plane([sheet.arm_mm for sheet in sheets])[self._sheet]
        self._first_still = len(evidence.lens)
        # Not the fitted scale, or the fit could shrink every miss by shrinking that.
        self._px_per_mm = start.lens.px_per_mm
        self._evidence = evidence
        sightings = [sighting for rest in evidence.rests for sighting in rest.sightings]
        self._rest = np.repeat(np.arange(len(evidence.rests)), [len(rest.sightings) for rest in evidence.rests])
        self._seen_from = as_plane([sighting.arm_mm for sighting in sightings])
        self._seen = np.array([as_plane([s.centre_px for s in sightings]), as_plane([s.tip_px for s in sightings])])
        self._let_go = as_plane([rest.arm_mm for rest in evidence.rests])
        self._turns = np.radians([rest.turn_deg for rest in evidence.rests])

    def __call__(self, calibration: Calibration, kept: Mapping[Kind, Mask]) -> dict[Kind, Plane]:
        misses = self._target(calibration, kept)
        if self._evidence.rests:
            misses |= self._piece(calibration)
        if touches := self._evidence.touches:
            rises = calibration.surface.rise_mm(calibration.arm_to_table(as_plane([each.arm_mm for each in touches])))
            misses[Kind.TOUCH] = calibration.datum_z_mm + rises - np.array([each.z_mm for each in touches]) + 0j
        return misses

    def _target(self, calibration: Calibration, kept: Mapping[Kind, Mask]) -> dict[Kind, Plane]:
        points = calibration.to_table(self._pixels, self._arms, 0.0)
        middles, centres, turns = _rigid_fits(self._places, points, self._sheet, kept.get(Kind.CORNER))
        fitted = centres[self._sheet] + turns[self._sheet] * (self._places - middles[self._sheet])
        misses: dict[Kind, Plane] = {Kind.CORNER: (points - fitted) * self._px_per_mm}
        if self._evidence.axes:
            middles, centres, turns = (part[self._first_still :] for part in (middles, centres, turns))
            middle, centre, turn = _rigid_fits(middles, centres, np.zeros(len(turns), int), kept.get(Kind.SHEET))
            misses[Kind.SHEET] = centres - centre - turn * (middles - middle)
            misses[Kind.SHEET_ANGLE] = np.angle(turns / turn, deg=True) + 0j
        return misses

    def _piece(self, calibration: Calibration) -> dict[Kind, Plane]:
        centres, tips = calibration.to_table(self._seen, self._seen_from, calibration.thickness_mm)
        centre, heading = _means(centres, self._rest), _means(tips - centres, self._rest)
        nozzle = np.exp(1j * calibration.turn_scale * self._turns)
        # As the nozzle sees it, the piece is the same before and after each move.
        grip, twist = (centre - calibration.arm_to_table(self._let_go)) / nozzle, heading / nozzle
        misses = {Kind.CARRY: np.diff(grip), Kind.CARRY_ANGLE: np.angle(twist[1:] / twist[:-1], deg=True) + 0j}
        if (again := np.diff(self._rest) == 0).any():
            misses[Kind.PARALLAX] = np.diff(centres)[again]
        return misses


def _places_as_seen(sheet: Sheet, calibration: Calibration) -> Plane:
    """The page has y down, and an arm's axes may be of either hand."""
    places = as_plane(sheet.places_mm)
    _, right, down = linear_fit(places, calibration.lens.slopes(as_plane(sheet.pixels)))
    return places if (down / right).imag > 0 else places.conj()


def _means(values: Plane, group: Indices, kept: Mask | None = None) -> Plane:
    # A group with nothing kept still needs a mean, to be judged again in the next round.
    weights = np.ones(len(values)) if kept is None else kept + 1e-9
    sums = np.bincount(group, values.real * weights) + 1j * np.bincount(group, values.imag * weights)
    return np.asarray(sums / np.bincount(group, weights), np.complex128)


def _rigid_fits(source: Plane, goal: Plane, group: Indices, kept: Mask | None) -> tuple[Plane, Plane, Plane]:
    """For each group: the source's middle, the goal's, and the turn between them."""
    middles, centres = _means(source, group, kept), _means(goal, group, kept)
    turns = _means((goal - centres[group]) * (source - middles[group]).conj(), group, kept)
    return middles, centres, turns / np.abs(turns)
