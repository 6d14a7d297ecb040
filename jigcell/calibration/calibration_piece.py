"""The test piece: one piece of the puzzle, which the arm carries about while the camera watches."""

import math

import numpy as np
import shapely
from scipy.spatial import KDTree

from jigcell.calibration.evidence import CalibrationRefused
from jigcell.calibration.model import View
from jigcell.calibration.points import table_point
from jigcell.calibration.positioner import has_switch
from jigcell.calibration.station import Station
from jigcell.geometry import Pose, degrees, icp
from jigcell.geometry.curves import Curve, as_curve, as_points, outward_normals, resample, signed_area
from jigcell.vision.segment import find_outlines

# These are assumed, and checked on the simulated rigs of benchmarks/calibrating.py.
_FIRST_SEARCH_MM, _SEARCH_MM = 45.0, 20.0  # How far the piece may be from where it is expected: at first, and later.
_MIN_AREA_MM2 = 60.0
_OUTLINE_POINTS = 512
_ICP_ROUNDS = 5
_MAX_MISFIT_MM = 0.25  # An outline that fits the test piece's worse than this, RMS, is of something else.
_CLEARANCE_MM = 1.0  # The fast descent ends this far above the piece.
_EXTRA_PRESS_SHARE = 0.15  # Of the spring's travel. Without a switch, it makes up for a height map that is still rough.


class CalibrationPiece:
    """Its own coordinates have their origin at the point furthest from its edge, where the cup has most room."""

    def __init__(self, station: Station, near: complex) -> None:
        """Learn the outline of the piece that lies near there."""
        self._station = station
        self._height_mm: float | None = None
        """The height of its top above the table, as the switch first measured it."""
        largest_mm = station.rig.pieces.largest_mm
        outlines = _outlines_near(station.look(table_point(near)), near, largest_mm / 2 + _FIRST_SEARCH_MM)
        if not outlines or np.abs(outlines[0] - (origin := _roomiest_point(outlines[0]))).max() > largest_mm:
            raise CalibrationRefused(
                "The camera sees no test piece where the cup was. Lay one there, with the side up that stands out "
                "from the table, and check camera.centre_mm and pieces.largest_mm in the rig file."
            )
        self.first_pose = Pose(origin)
        self.outline = outlines[0] - origin
        self._radius_mm = float(np.abs(self.outline).max())

    def look(self, near: complex, aside: complex = 0j) -> tuple[Pose, View]:
        """Find the piece. Each part of `aside`, from -1 to 1, says how far towards the picture's edge to have it."""
        x_mm, y_mm = (max(size / 2 - self._radius_mm - 8, 0) for size in self._station.field_mm)
        view = self._station.look(table_point(near - complex(x_mm * aside.real, y_mm * aside.imag)))
        for outline in _outlines_near(view, near, self._radius_mm + _SEARCH_MM):
            if pose := self._register(outline):
                return pose, view
        raise CalibrationRefused(
            f"The camera does not see the whole test piece at x {near.real:.0f}, y {near.imag:.0f}. If it is not "
            "there, check the vacuum, and lay it squarely under the cup. If it is, make the table's areas smaller."
        )

    def move(self, start: Pose, goal: Pose) -> bool:
        """Pick, turn and place, just as a run does. False, without a move, if the wrist cannot turn so far."""
        station, here, there = self._station, table_point(start.position), table_point(goal.position)
        (low, high), (end_low, end_high) = station.turn_range_deg(here), station.turn_range_deg(there)
        shortest_deg = degrees(goal.turn / start.turn)
        for turn_deg in (shortest_deg, shortest_deg - math.copysign(360, shortest_deg)):
            first, last = max(low, end_low - turn_deg), min(high, end_high - turn_deg)
            if first <= last:
                station.hover(here, (first + last) / 2)
                self.pick()
                station.hover(there, (first + last) / 2 + turn_deg)
                self.put()
                return True
        return False

    def pick(self) -> float | None:
        """Returns the height that `press` measured."""
        height_mm = self.press()
        self._station.arm.grip()
        self._station.arm.rise()
        return height_mm

    def put(self) -> None:
        self.press()
        self._station.arm.release()
        self._station.arm.rise()
        self._station.arm.checkpoint()

    def press(self) -> float | None:
        """Lower the cup onto the piece. On a rig with a switch, returns the contact's height above the table."""
        station = self._station
        table_mm = station.table_z_mm(table_point(station.calibration.arm_to_table(station.positioner.position)))
        top_mm = table_mm + station.calibration.thickness_mm
        deeper_mm = _EXTRA_PRESS_SHARE * station.rig.nozzle.spring_travel_mm
        # The rig file's thickness may be wrong, so the first descent is slow all the way.
        clear_mm = station.rig.arm.safe_z_mm
        if self._height_mm is not None or not has_switch(station.rig):
            clear_mm = max(top_mm, table_mm + (self._height_mm or 0)) + _CLEARANCE_MM
        if (contact_mm := station.arm.press(top_mm - deeper_mm, clear_mm)) is None:
            return None
        if self._height_mm is None:
            self._height_mm = contact_mm - table_mm
        return contact_mm - table_mm

    def _register(self, seen: Curve) -> Pose | None:
        """The pose that lays the piece's outline on one that was seen, or None if that is of something else."""
        # Circular cross-correlation gives a first pose, whichever point each outline starts at.
        own = self.outline
        correlation = np.fft.ifft(np.fft.fft(seen - seen.mean()) * np.fft.fft(own - own.mean()).conj())
        turn = complex(np.exp(1j * np.angle(correlation[np.abs(correlation).argmax()])))
        guess, normals = Pose(complex(seen.mean() - turn * own.mean()), turn), as_curve(outward_normals(as_points(own)))
        # All five unknowns are fitted, because light and focus swell an outline, and a rough calibration scales it.
        ranges, damping = [math.inf] * _ICP_ROUNDS, np.full(5, 1e-6)
        fit = icp.align(guess, own, normals, KDTree(as_points(seen)), ranges, damping, robust=True)
        return fit.pose if np.std(fit.residuals) < _MAX_MISFIT_MM else None


def _roomiest_point(outline: Curve) -> complex:
    return complex(*shapely.maximum_inscribed_circle(shapely.Polygon(as_points(outline)).buffer(0), 0.05).coords[0])


def _outlines_near(view: View, point: complex, radius_mm: float) -> list[Curve]:
    """The objects wholly within that distance, nearest first, as evenly spaced rings with positive signed area."""
    height_mm, rings = view.calibration.thickness_mm, []
    crop, origin = view.around(point, radius_mm, height_mm)
    for outline in find_outlines(crop):
        ring = as_points(view.calibration.to_table(as_curve(outline.points_px) + origin, view.arm, height_mm))
        if not outline.cut_off and abs(area := signed_area(ring)) > _MIN_AREA_MM2:
            rings.append(as_curve(resample(ring if area > 0 else ring[::-1], _OUTLINE_POINTS, closed=True)))
    return sorted(rings, key=lambda ring: abs(ring.mean() - point))
