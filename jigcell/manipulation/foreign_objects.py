"""Stops the cell for anything that touches the built pieces, or lies where the nozzle is about to press."""

from collections.abc import Sequence

import numpy as np
import shapely

from jigcell.calibration import Station, View
from jigcell.config.table import Area
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve
from jigcell.manipulation.faults import ForeignObjectFound
from jigcell.perception.anomalies import MIN_AREA_MM2, Patch, TopView, area_mm2
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.localizer import PieceLocalizer

# These values are assumed, and tested only in the simulator.
_TOUCHING_MM = 3.5
"""A patch this close to a piece touches it: the 1.5 mm that `anomalies` ignores along edges, and 2 mm of clearance."""
_SAME_SPOT_MM = 8.0
"""How far a patch may seem to move between two views. Parallax moves the top of a 20 mm object about this far."""
SEARCH_MM = 15.0
"""The radius within which a missing piece is searched for, here and in fault recovery."""
_MAX_SEARCHES = 6
"""How many missing pieces are searched for at one patch. It only bounds the time; a search takes about 50 ms."""
_PARTLY_SEEN = 0.3
"""A piece has not moved if this share of its outline still fits. A flat side (0.25) also fits after a slide."""
_SPARE_AREA = 1.2
"""A missing piece explains this multiple of its own area. The extra is for blur, and for lying nearer to the lens."""


class ObjectGuard:
    """A patch that is unlike the expected picture is a foreign object, unless a moved or missing piece explains it."""

    def __init__(self, station: Station, inventory: PieceInventory, localizer: PieceLocalizer) -> None:
        self._station, self._inventory, self._localizer = station, inventory, localizer
        self._half_field = complex(*station.field_mm) / 2

    def check_place(self, piece: int, pose: Pose, held: bool = False) -> None:
        """Take a picture of that place, and bring the pose of the section beside it up to date.

        Raises `ForeignObjectFound` for an object on the place, or on any built piece seen.
        A piece that is `held` on the nozzle explains a patch only if it is recognised there.
        """
        view = self._localizer.look_at_piece(piece, pose)
        pose = self._localizer.follow_section(view, pose.position).after(pose)
        place = self._inventory.shapes[piece].footprint(pose).buffer(_TOUCHING_MM)
        self.confirm(self.suspicious_points(view, place), held=piece if held else None)

    def check_grip(self, view: View, point: complex) -> None:
        """Raises `ForeignObjectFound` for an object where the cup is to come down, or on any built piece seen."""
        radius_mm = self._station.rig.nozzle.cup_diameter_mm / 2
        self.confirm(self.suspicious_points(view, shapely.Point(point.real, point.imag).buffer(radius_mm)))

    def suspicious_points(self, view: View, place: shapely.Geometry | None = None) -> list[complex]:
        """One point of each patch that touches a built piece or overlaps the place. Pass them to `confirm`."""
        inventory = self._inventory
        if not inventory.placed and place is None:
            return []
        area = self._area_in_view(view)
        poses = self._poses_in(view, area)
        if place is None and not inventory.placed & poses.keys():
            return []
        patches = self._anomalies(TopView(view, area, self._localizer.height_mm()), area, poses)
        if not patches:
            return []
        zones = [inventory.footprint(piece).buffer(_TOUCHING_MM) for piece in inventory.placed & poses.keys()]
        zone = shapely.union_all(zones if place is None else [*zones, place])
        touching = [(patch, patch.points[patch.within(zone)]) for patch in patches]
        return [complex(points[np.abs(points - patch.middle).argmin()]) for patch, points in touching if len(points)]

    def confirm(self, points: Sequence[complex], moved: Sequence[int] = (), held: int | None = None) -> None:
        """Look at each point again, and raise `ForeignObjectFound` if no piece explains what is there.

        The second picture rules out what moves with the camera, such as glare or the nozzle. `moved` are pieces that
        are known not to be where the inventory has them, and may be anywhere.
        """
        for point in points:
            if self._is_foreign(self._localizer.look(point), point, moved, held):
                raise ForeignObjectFound(point)

    def _is_foreign(self, view: View, point: complex, moved: Sequence[int], held: int | None) -> bool:
        area = self._area_in_view(view)
        top_view, poses = TopView(view, area, self._localizer.height_mm()), self._poses_in(view, area)

        def patches_here() -> list[Patch]:
            patches = self._anomalies(top_view, area, poses)
            return [patch for patch in patches if np.abs(patch.points - point).min() < _SAME_SPOT_MM]

        if not (patches := patches_here()):
            return False
        missing = [piece for piece in self._update_poses(view, patches, poses, moved) if piece != held]
        return any(not self._pieces_explain(missing, patch, bool(moved)) for patch in patches_here())

    def _update_poses(
        self, view: View, patches: Sequence[Patch], poses: dict[int, Pose], moved: Sequence[int]
    ) -> list[int]:
        """Correct `poses` to where the pieces at the patches lie now. Returns the pieces that it cannot find."""
        inventory, capture_mm = self._inventory, self._station.rig.cell.capture_mm
        points, missing = np.concatenate([patch.points for patch in patches]), list[int]()
        for piece, pose in list(poses.items()):
            far = np.abs(points - pose.position).min() > inventory.shapes[piece].radius_mm + _TOUCHING_MM
            if far or inventory.stacks.above(piece):
                continue
            found = self._localizer.refine(view, piece, pose, level=0)
            if found.seen and found.coverage >= _PARTLY_SEEN:
                poses[piece] = found.pose
            elif found.coverage < _PARTLY_SEEN or found.pose.distance_to(pose)[0] > capture_mm:
                missing.append(piece)
        missing = list(dict.fromkeys([*inventory.unlocated, *missing, *self._lost_near(points), *moved]))
        for piece in missing[:_MAX_SEARCHES]:
            guesses = [poses[piece]] if piece in poses else inventory.unlocated.get(piece, [])[-1:]
            for guess in [*guesses, *(Pose(patch.middle) for patch in patches)]:
                if located := self._localizer.locate(view, piece, guess, SEARCH_MM):
                    poses[piece] = located.pose
                    missing.remove(piece)
                    break
        return missing

    def _lost_near(self, points: Curve) -> list[int]:
        """The pieces that were given up as lost after they had been at one of those points."""
        inventory = self._inventory
        return [
            piece
            for piece in sorted(inventory.lost)
            if any(np.abs(points - hint.position).min() < SEARCH_MM for hint in inventory.last_sought[piece])
        ]

    def _pieces_explain(self, missing: Sequence[int], patch: Patch, handled: bool) -> bool:
        """Whether those pieces, and the gaps that they have left, could make up the patch.

        Unless a person has `handled` the pieces, no more than one can have vanished. A larger gap is an object of the
        mat's colour.
        """
        inventory = self._inventory
        shapes = [inventory.shapes[piece] for piece in missing]
        gaps = [inventory.footprint(piece).buffer(1) for piece in missing if piece in inventory.poses]
        covered = ~(patch.bare & patch.within(shapely.union_all(gaps)))
        areas_mm2 = [shape.area_mm2 for shape in shapes]
        if not handled and area_mm2(~covered) > _SPARE_AREA * max(areas_mm2, default=0):
            return False
        if area_mm2(covered) < MIN_AREA_MM2:
            return True
        if area_mm2(covered) > _SPARE_AREA * sum(areas_mm2):
            return False
        faces = [shape.face for shape in shapes if shape.face and shape.face.channels == patch.colours.shape[1]]
        if len(faces) < len(shapes):
            return True
        # Blur gives the rim of a patch colours of its own, so most of the patch must have the wrong colour.
        return area_mm2(covered & ~patch.coloured_like(faces)) < max(MIN_AREA_MM2, area_mm2(covered) / 2)

    def _anomalies(self, top_view: TopView, area: Area, poses: dict[int, Pose]) -> list[Patch]:
        inventory, shapes = self._inventory, self._inventory.shapes
        # A missing piece that has been seen again lies on top of whatever is there.
        top_first = sorted(poses, key=lambda piece: (piece in inventory.poses, -inventory.stacks.level(piece)))
        pieces = [(shapes[piece], poses[piece]) for piece in top_first]
        fiducials = [complex(*point) for point in self._station.rig.table.fiducials_mm]
        return top_view.anomalies(pieces, shapes[next(iter(poses), 0)], fiducials)

    def _poses_in(self, view: View, area: Area) -> dict[int, Pose]:
        """The apparent poses of the pieces that may reach into the area, the most central first."""
        near = self._inventory.near(complex(*area.centre_mm), abs(complex(*area.size_mm)) / 2)
        return {piece: self._localizer.apparent_pose(view, piece) for piece in near}

    def _area_in_view(self, view: View) -> Area:
        calibration = view.calibration
        middle = calibration.to_table(np.array([calibration.lens.middle_px]), view.arm, self._localizer.height_mm())[0]
        low, high = complex(middle) - self._half_field, complex(middle) + self._half_field
        return Area(x_mm=(low.real, high.real), y_mm=(low.imag, high.imag))
