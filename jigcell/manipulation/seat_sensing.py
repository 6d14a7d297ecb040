"""Tells whether a pressed piece is seated: by the height of the contact, by a touch of the empty cup, or by camera.

Heights are in piece thicknesses. At 1 a piece is seated, and at 2 it rides on top of its neighbours. A little above 1
it is nearly seated: it has dropped in, but a snug fit holds it proud until it is pressed harder.
"""

from statistics import median_low

from jigcell.geometry import Pose
from jigcell.manipulation.faults import Fault, HandledFault, PlacementFault
from jigcell.manipulation.pick_and_place import ABOVE_ANY_PIECE, Grasp, ManipulationContext
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.seating_search import PlacementTask
from jigcell.perception.pose_refinement import PoseEstimate

_HEIGHT_TOLERANCE, BLOCKED_HEIGHT = 0.12, 2.5
"""A piece is seated within this tolerance of height 1, and rests on more than its neighbours above 2.5. Assumed."""
_PROUD_HEIGHT, NEARLY_SEATED_HEIGHT = 1.06, 1.4
"""Between these a piece is nearly seated. Assumed: a snug piece stands 10 to 25% proud."""
_MAX_FIRM_PRESSES = 2
_NEARBY_SIZES, _LEVEL_TOLERANCE = 2.5, 0.04
"""A piece is surely not proud if it is within the second of the pieces within so many piece sizes. Assumed."""
_PLAIN_RISE_TOLERANCE, _RISE_TOLERANCE = 0.2, 0.33
"""The bias allowed in a height that the camera measures. Walls and camouflaged print add to it. Assumed."""
_RIDING_HEIGHT, _MAX_FLAT_RISE = 1.5, 0.75
"""A piece rides if it is touched above the first, and looks flat if it rises by less than the second. Assumed."""


class SeatSensor:
    def __init__(self, ctx: ManipulationContext, recovery: FaultRecovery) -> None:
        self._ctx, self._recovery = ctx, recovery
        self._seated_heights: list[tuple[complex, float]] = []
        self.presses = 0
        """How often a held piece has been pressed since the caller last reset this."""

    def press(self, grasp: Grasp, pose: Pose) -> float | None:
        """Press, and return the contact height. An unusual one is measured a second time."""
        self.presses += 1
        first = height = self._ctx.pick_and_place.press(grasp, pose, 2)
        if first is not None and first < ABOVE_ANY_PIECE and not _is_usual(first):
            self._ctx.nozzle.rise()
            self.presses += 1
            height = self._ctx.pick_and_place.press(grasp, pose, 2)
            if height is not None and abs(height - first) > _HEIGHT_TOLERANCE:
                self._recovery.report(Fault.FALSE_HEIGHT, f"a height of {first:.2f} thicknesses", "pressed again")
        if height is not None and height < 1 - 2 * _HEIGHT_TOLERANCE:
            self._ctx.nozzle.release()
            raise PlacementFault("the nozzle came down empty")
        return height

    def flat_by_camera(self, task: PlacementTask, found: PoseEstimate) -> bool:
        """Whether a released piece lies flat, on a rig that cannot measure a contact height."""
        thickness_mm = self._ctx.localizer.height_mm()
        rise_mm, sd_mm = self._ctx.localizer.rise_by_parallax(self._ctx.inventory.shapes[task.piece], found)
        plain = self._ctx.inventory.shapes[task.piece].is_plain
        tolerance_mm = 3 * sd_mm + (_PLAIN_RISE_TOLERANCE if plain else _RISE_TOLERANCE) * thickness_mm
        flat, riding = (abs(rise_mm - level * thickness_mm) < tolerance_mm for level in (0.05, 1))
        if flat == riding and task.joins and not task.operator_confirmed:
            raise HandledFault("the camera could not tell whether it lay flat")
        return flat or not riding or not task.joins

    def press_home(self, task: PlacementTask, grasp: Grasp, found: PoseEstimate, height: float | None) -> bool:
        """Touch a released piece with the empty cup, and press it firmly home. False if it rides.

        That is skipped if the solver is sure, the piece looks flat, and its contact was level with its neighbours'.
        """
        nozzle, point = self._ctx.nozzle, found.pose(grasp.grip)
        if height is None:  # The camera has found it flat, or could not tell. It never sees whether it stands proud.
            if task.joins:
                nozzle.press(point, nozzle.turn_deg, 2)
                nozzle.press_harder(point, 2 if task.operator_confirmed else 1 + 2 * _HEIGHT_TOLERANCE)
                nozzle.rise()
            return True
        looks_flat = found.rise_mm + 2 * found.rise_sd_mm < _MAX_FLAT_RISE * self._ctx.localizer.height_mm()
        if task.sure and looks_flat and self._level_with_neighbours(point, height):
            self._seated_heights.append((point, height))
            return True
        for presses_left in reversed(range(_MAX_FIRM_PRESSES + 1)):
            touched = nozzle.press(point, nozzle.turn_deg, 2) or 0.0
            # After a firm press, a height that is only a little too great is an error in the table's map.
            first = presses_left == _MAX_FIRM_PRESSES
            proud = (_PROUD_HEIGHT if first else 1 + _HEIGHT_TOLERANCE) < touched <= _RIDING_HEIGHT
            if (proud and presses_left) or (first and touched <= _RIDING_HEIGHT):
                nozzle.press_harder(point, max(touched, 1))
            nozzle.rise()
            if touched > _RIDING_HEIGHT:
                self._recovery.report(
                    Fault.FALSE_HEIGHT, "a piece that had read as seated rode up", "picked it up again"
                )
                return False
            if not proud:
                self._seated_heights.append((point, touched))
                return True
        raise HandledFault("it stood proud however hard it was pressed")

    def _level_with_neighbours(self, point: complex, height: float) -> bool:
        """Whether a contact is as high as the latest ones nearby. Comparing them cancels the error in the table's map.

        A switch that is read between steps is too coarse to tell.
        """
        reach_mm = _NEARBY_SIZES * self._ctx.localizer.kind.size_mm
        nearby = [each for at, each in self._seated_heights if abs(at - point) < reach_mm][-3:]
        fine = self._ctx.station.rig.arm.sensing == "probe"
        return fine and len(nearby) > 1 and abs(height - median_low(nearby)) < _LEVEL_TOLERANCE


def _is_usual(height: float) -> bool:
    """Whether a contact is that of a piece that is seated, nearly seated or riding."""
    return 1 - _HEIGHT_TOLERANCE < height < NEARLY_SEATED_HEIGHT or abs(height - 2) < _HEIGHT_TOLERANCE
