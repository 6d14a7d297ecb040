"""The physical test of one placement: pick the piece, press until it seats, measure it, and give a verdict.

A piece that does not seat rides on top of its neighbours. Heights are in piece thicknesses: 1 is seated, 2 is riding.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from jigcell.events import PieceLocated
from jigcell.geometry import Pose
from jigcell.manipulation.faults import Blocked, Fault, ForeignObjectFound, HandledFault, PlacementFault
from jigcell.manipulation.pick_and_place import ABOVE_ANY_PIECE, CLEARANCE_MM, Grasp, ManipulationContext
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.seating_search import PlacementTask, SeatingSearch, misfit_mm
from jigcell.manipulation.verdict_rule import SeamGauge, VerdictRule
from jigcell.matching import Matches
from jigcell.perception.pose_refinement import PoseEstimate
from jigcell.solver import Verdict

_HEIGHT_TOLERANCE, _BLOCKED_HEIGHT = 0.12, 2.5
"""A piece is seated within this tolerance of height 1, and rests on more than its neighbours above 2.5. Assumed."""
_RIDING_HEIGHT, _MAX_FLAT_RISE = 1.5, 0.75
"""A piece rides if it is touched above the first, and looks flat if it rises by less than the second. Assumed."""
_MAX_SLIDE = 4
"""A piece found more capture ranges than this from where it was pressed has slipped or fallen. Assumed."""
_NEIGHBOURS_MOVED = "its neighbours were not where they had been"
_REASONS = {
    Verdict.CORRECT: "it seated",
    Verdict.INCORRECT: "it seated with a clear gap",
    Verdict.UNDECIDABLE: "it seated, but its seams were inconclusive",
}


@dataclass(frozen=True)
class InsertionResult:
    verdict: Verdict
    reason: str
    evidence: dict[str, float] = field(default_factory=dict)
    """What was measured, named as the fields of `VerdictGiven` are."""


class InsertionTest:
    def __init__(self, ctx: ManipulationContext, recovery: FaultRecovery, verdict_rule: VerdictRule) -> None:
        self._ctx, self._recovery, self._verdict_rule = ctx, recovery, verdict_rule
        self._search = SeatingSearch(ctx.inventory, ctx.station.rig.cell)
        self._gauge = SeamGauge(ctx.inventory)
        self._presses = 0
        recovery.after_homing = self._search.offset.reset

    def run(self, task: PlacementTask, matches: Matches, on_likely_failure: Callable[[], None]) -> InsertionResult:
        """See `Manipulator.test`."""
        ctx, self._presses = self._ctx, 0
        rings = self._search.rings(task, matches)
        best = rings[0][0]
        evidence = {"misfit_mm": misfit_mm(task, matches, ctx.inventory)}
        # A fixed camera checks for objects now, while the arm is out of its way. A head camera does so on arriving.
        if ctx.station.calibration.mount == "fixed":
            ctx.guard.check_place(task.piece, best)
        try:
            for other in ctx.inventory.beside(task.piece, best, CLEARANCE_MM):
                if other not in ctx.inventory.placed:  # A loose piece is in the way.
                    ctx.guard.check_place(other, ctx.inventory.poses[other])
                    ctx.pick_and_place.return_to_supply(other)
            self._measure_offset(task.piece, best)
            result = self._press_rings(task, matches, rings, on_likely_failure)
        except PlacementFault as fault:
            self._recovery.recover_from(fault, task.piece, best)
            result = InsertionResult(Verdict.UNDECIDABLE, str(fault))
        return InsertionResult(result.verdict, result.reason, evidence | result.evidence | {"presses": self._presses})

    def _measure_offset(self, piece: int, target: Pose) -> None:
        """If a placing offset is suspected, turn the piece on the bare table first and see where it lands."""
        offset, source = self._search.offset, self._ctx.inventory.poses[piece]
        if offset.worth_measuring(target.turn / source.turn):
            if not offset.measured:
                self._recovery.home()  # Rule out lost steps, which have the same symptoms.
                if not self._recovery.verify_neighbours(piece, target):
                    raise HandledFault(_NEIGHBOURS_MOVED)
            sent, landed = self._ctx.pick_and_place.turn_towards(piece, target)
            offset.update(sent, landed, sent.turn / source.turn)

    def _press_rings(
        self, task: PlacementTask, matches: Matches, rings: list[list[Pose]], on_likely_failure: Callable[[], None]
    ) -> InsertionResult:
        """Pick the piece and press at each pose until it seats. Put it back unless the verdict is correct."""
        ctx, best = self._ctx, rings[0][0]
        grasp = first = ctx.pick_and_place.fetch(task.piece, best)
        for number, ring in enumerate(rings):
            if number == max(len(rings) - 1, 1):
                on_likely_failure()
            for target in ring:
                corrected = self._search.offset.corrected(target, best.turn / first.taken_from.turn)
                sent = corrected if grasp is first else target
                if number == 0 and ctx.station.calibration.mount == "head":
                    ctx.nozzle.hover(sent(grasp.grip), grasp.nozzle_deg(sent))
                    self._check_place_while_holding(grasp, first, target)
                found = self._try_to_seat(task, grasp, sent)
                if isinstance(found, Grasp):
                    grasp = found
                    if number == 0:  # The piece may be riding on an object that arrived after the last picture.
                        self._check_place_while_holding(grasp, first, target)
                    continue
                self._search.note_seated(task, number, target, found.pose)
                found = self._search.reseat(task, target, found, partial(self._seat_again, task))
                result = self._judge(task, matches, found)
                if result.verdict == Verdict.CORRECT:
                    ctx.record(PieceLocated(piece=task.piece, pose=found.pose))
                else:
                    on_likely_failure()
                    self._put_back(ctx.pick_and_place.pick(task.piece, found.pose, first.taken_from), first, found.pose)
                return result
        self._put_back(grasp, first, best)
        return InsertionResult(Verdict.INCORRECT, "it rode up at every offset")

    def _try_to_seat(self, task: PlacementTask, grasp: Grasp, pose: Pose) -> PoseEstimate | Grasp:
        """Press at one pose. Returns the measured pose if the piece seated, or else the grasp that now holds it."""
        ctx = self._ctx
        height = self._press(grasp, pose)
        if height is not None and height > 1 + _HEIGHT_TOLERANCE:
            ctx.nozzle.rise()
            if height > _BLOCKED_HEIGHT:
                self._put_back(grasp, grasp, pose)
                raise Blocked("something lay on top of its neighbours")
            return grasp
        if height is None and not ctx.nozzle.may_be_holding():
            ctx.nozzle.release()
            raise PlacementFault("the cup had lost its seal")
        ctx.nozzle.release()
        view, found = ctx.localizer.locate_released(task.piece, pose)
        arrived = found.seen and self._search.slide(pose, found.pose) <= _MAX_SLIDE
        # Without a switch, even a riding piece is released. It then hides part of its neighbours, so skip their check.
        rides = height is None and arrived and not self._flat_by_camera(task, found)
        if not rides and not self._recovery.verify_neighbours(task.piece, pose, view):
            raise HandledFault(_NEIGHBOURS_MOVED)
        if not arrived:
            raise PlacementFault("the piece was not where it had been pressed")
        if not rides and (height is None or self._flat_by_touch(task, grasp, found)):
            return found
        riding = ctx.localizer.refine(view, task.piece, found.pose, level=1)
        return ctx.pick_and_place.pick(task.piece, riding.pose, pose, level=1)

    def _seat_again(self, task: PlacementTask, seated: Pose, target: Pose) -> PoseEstimate:
        """Lift a seated piece and seat it at the target, or failing that where it was."""
        result = self._try_to_seat(task, self._ctx.pick_and_place.pick(task.piece, seated, target), target)
        if isinstance(result, Grasp):
            result = self._try_to_seat(task, result, seated)
        if isinstance(result, Grasp):
            raise PlacementFault("it seated once, and would not again")
        return result

    def _press(self, grasp: Grasp, pose: Pose) -> float | None:
        """Press, and return the contact height. One that is neither seated nor riding is measured a second time."""
        self._presses += 1
        first = height = self._ctx.pick_and_place.press(grasp, pose, 2)
        if first is not None and first < ABOVE_ANY_PIECE and min(abs(first - 1), abs(first - 2)) > _HEIGHT_TOLERANCE:
            self._ctx.nozzle.rise()
            self._presses += 1
            height = self._ctx.pick_and_place.press(grasp, pose, 2)
            if height is not None and abs(height - first) > _HEIGHT_TOLERANCE:
                self._recovery.report(Fault.FALSE_HEIGHT, f"a height of {first:.2f} thicknesses", "pressed again")
        if height is not None and height < 1 - 2 * _HEIGHT_TOLERANCE:
            self._ctx.nozzle.release()
            raise PlacementFault("the nozzle came down empty")
        return height

    def _flat_by_camera(self, task: PlacementTask, found: PoseEstimate) -> bool:
        """Whether a released piece lies flat, on a rig that cannot measure a contact height."""
        thickness_mm = self._ctx.localizer.height_mm()
        rise_mm, sd_mm = self._ctx.localizer.rise_by_parallax(task.piece, found)
        flat, riding = (abs(rise_mm - level * thickness_mm) < 3 * sd_mm + 0.2 * thickness_mm for level in (0, 1))
        if flat == riding and task.joins and not task.operator_confirmed:
            raise HandledFault("the camera could not tell whether it lay flat")
        return flat or not riding or not task.joins

    def _flat_by_touch(self, task: PlacementTask, grasp: Grasp, found: PoseEstimate) -> bool:
        """Confirm a seated reading with the empty cup, unless the solver is sure and the piece also looks flat."""
        if task.sure and found.rise_mm + 2 * found.rise_sd_mm < _MAX_FLAT_RISE * self._ctx.localizer.height_mm():
            return True
        height = self._ctx.nozzle.press(found.pose(grasp.grip), self._ctx.nozzle.turn_deg, 1, 2)
        self._ctx.nozzle.rise()
        if height is not None and height > _RIDING_HEIGHT:
            self._recovery.report(Fault.FALSE_HEIGHT, "a piece that had read as seated rode up", "picked it up again")
            return False
        return True

    def _judge(self, task: PlacementTask, matches: Matches, found: PoseEstimate) -> InsertionResult:
        seams = self._gauge.measure(task, found, matches)
        verdict = Verdict(self._verdict_rule(seams))
        reason = _REASONS[verdict] if task.joins or verdict == Verdict.CORRECT else "the verdict rule rejected it"
        return InsertionResult(verdict, reason, {"gap_mm": seams.gap_mm, "seam_mm": seams.seam_mm})

    def _check_place_while_holding(self, grasp: Grasp, first: Grasp, target: Pose) -> None:
        """Check the target for a foreign object. A stop would drop the held piece, so it is put back first."""
        try:
            self._ctx.guard.check_place(grasp.piece, target, held=True)
        except ForeignObjectFound:
            self._return_to_supply(grasp, first)  # Raises `PlacementFault` if the "object" was this piece, dropped.
            raise

    def _put_back(self, grasp: Grasp, first: Grasp, target: Pose) -> None:
        """Put back a piece that failed. Raises if a slip, an object or a moved neighbour explains the failure."""
        self._return_to_supply(grasp, first)
        self._ctx.guard.check_place(grasp.piece, target)
        if not self._recovery.verify_neighbours(grasp.piece, target):
            raise HandledFault(_NEIGHBOURS_MOVED)

    def _return_to_supply(self, grasp: Grasp, first: Grasp) -> None:
        """Set the piece down where it came from, or nearby if it has been regripped or that spot is crowded."""
        spot = first.taken_from
        if grasp is not first or self._ctx.inventory.beside(grasp.piece, spot, CLEARANCE_MM / 2):
            spot = self._ctx.pick_and_place.free_pose(grasp, spot.position)
        if self._search.slide(spot, self._ctx.pick_and_place.set_down(grasp._replace(rotation_deg=0.0), spot)) > 1:
            raise PlacementFault("it had moved on the cup")
