"""The physical test of one placement: pick the piece, press until it seats, measure it, and give a verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

from jigcell.calibration import View
from jigcell.events import PieceLocated, PieceUnlocated
from jigcell.geometry import Pose
from jigcell.manipulation.faults import Blocked, Fault, ForeignObjectFound, HandledFault, PlacementFault
from jigcell.manipulation.learning import SeatingLearner
from jigcell.manipulation.pick_and_place import CLEARANCE_MM, Grasp, ManipulationContext
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.seat_sensing import BLOCKED_HEIGHT, NEARLY_SEATED_HEIGHT, SeatSensor
from jigcell.manipulation.seating_search import PlacementTask, SeatingSearch, misfit_mm, side_curve
from jigcell.manipulation.stacking import Stacker
from jigcell.manipulation.tamping import tamp, towards_neighbours
from jigcell.manipulation.verdict_rule import SeamGauge, VerdictRule
from jigcell.matching import Matches
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.pose_refinement import PoseEstimate
from jigcell.perception.section import UNMOVED
from jigcell.solver import Verdict

_JUMP_MM, _SECTION_MOVED_MM = 0.4, 1.2
"""If a section seems to move by the first, the arm is checked. By the second, it is more than creep. Assumed."""
_MAX_SLIDE = 4
"""A piece found more capture ranges than this from where it was pressed has slipped or fallen. Assumed."""
_TIGHT_FIT = 0.8
"""The chance that a right piece goes back in after tamping, in a slot so tight that it is in doubt. Assumed."""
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
    def __init__(
        self, ctx: ManipulationContext, recovery: FaultRecovery, stacker: Stacker, verdict_rule: VerdictRule
    ) -> None:
        self._ctx, self._recovery, self._stacker, self._verdict_rule = ctx, recovery, stacker, verdict_rule
        self._search = SeatingSearch(ctx.inventory, ctx.station.rig.cell)
        self._gauge = SeamGauge(ctx.inventory)
        self._learner = SeatingLearner(ctx.inventory, ctx.record)
        self._sensor = SeatSensor(ctx, recovery)
        recovery.after_homing = self._search.offset.reset

    def run(self, task: PlacementTask, matches: Matches, on_likely_failure: Callable[[], None]) -> InsertionResult:
        """See `Manipulator.test`."""
        ctx, self._sensor.presses = self._ctx, 0
        evidence = {"misfit_mm": misfit_mm(task, matches, ctx.inventory)}
        slot = _moving_with_neighbour(self._search.rings(task, matches)[0][0], task, ctx.inventory)
        # A fixed camera looks at the slot now, while the arm is out of its way. A head camera does so on arriving.
        if ctx.station.calibration.mount == "fixed":
            ctx.guard.check_place(task.piece, slot())
        try:
            self._check_arm(task.piece, slot())
            for other in ctx.inventory.beside(task.piece, slot(), CLEARANCE_MM):
                if other in ctx.inventory.poses and other not in ctx.inventory.placed:  # A loose piece is in the way.
                    ctx.guard.check_place(other, ctx.inventory.poses[other])
                    self._stacker.move_aside(other, keep_clear=task.piece)
            self._measure_offset(task.piece, slot())
            result = self._press_rings(task, matches, slot, on_likely_failure)
        except PlacementFault as fault:
            self._recovery.recover_from(fault, task.piece, slot())
            result = InsertionResult(Verdict.UNDECIDABLE, str(fault))
        evidence |= result.evidence | {"presses": self._sensor.presses}
        return InsertionResult(result.verdict, result.reason, evidence)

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

    def _check_arm(self, piece: int, target: Pose) -> None:
        """If the section has seemed to jump, the loose piece tells whether it did, or whether the arm lost steps."""
        localizer, pose = self._ctx.localizer, self._ctx.inventory.poses[piece]
        jump_mm, localizer.tracker.largest_jump_mm = localizer.tracker.largest_jump_mm, 0.0
        if jump_mm < _JUMP_MM:
            return
        grip = pose(self._ctx.pick_and_place.grip_of(piece) or 0j)
        if self._ctx.station.calibration.mount == "head":
            self._ctx.nozzle.hover(grip, self._ctx.nozzle.nearest_turn_deg(grip))
        if localizer.lies_at(localizer.refine(localizer.look_at_piece(piece, pose), piece, pose), piece):
            if jump_mm > _SECTION_MOVED_MM:
                self._recovery.report(
                    Fault.SECTION_MOVED, f"the built pieces had moved {jump_mm:.0f} mm", "followed them"
                )
            return
        self._recovery.home()
        if localizer.displaced([piece]):
            self._ctx.record(PieceUnlocated(piece=piece, to=()))
            raise PlacementFault("it was not where it had been seen")
        self._recovery.report(Fault.LOST_STEPS, "the pieces in view seemed to have moved", "homed again")
        self._ctx.guard.check_place(piece, target)
        localizer.tracker.largest_jump_mm = 0.0

    def _press_rings(
        self, task: PlacementTask, matches: Matches, slot: Callable[[], Pose], on_likely_failure: Callable[[], None]
    ) -> InsertionResult:
        """Pick the piece and press at each pose until it seats. Put it back unless the verdict is correct."""
        ctx, best = self._ctx, slot()
        grasp = first = ctx.pick_and_place.fetch(task.piece, best)

        def corrected(target: Pose) -> Pose:
            return (
                self._search.offset.corrected(target, best.turn / first.taken_from.turn) if grasp is first else target
            )

        def look_and_aim() -> list[list[Pose]]:
            self._check_place_while_holding(grasp, first, slot())
            return self._search.rings(task, matches)

        if ctx.station.calibration.mount == "head":
            ctx.nozzle.hover(corrected(best)(grasp.grip), grasp.nozzle_deg(best))
            rings = look_and_aim()
        else:
            rings = self._search.rings(task, matches)
        if self._suits_capture_trial(task) and not self._search.aims_by_probability(task, matches):
            self._try_capture(task, matches, grasp, corrected, look_and_aim)
            rings = self._search.rings(task, matches)
        for number in range(len(rings)):
            if number == max(len(rings) - 1, 1):
                on_likely_failure()
            for target in rings[number]:
                found, section_motion = self._try_to_seat(task, grasp, corrected(target))
                if isinstance(found, Grasp):
                    grasp = found
                    if number == 0:  # An object may have arrived since the last picture, or a neighbour been pushed.
                        rings = look_and_aim()
                    continue
                target_now = section_motion.after(target)
                self._search.note_seated(task, matches, number, target_now, found.pose)
                found = self._search.reseat(task, target_now, found, partial(self._seat_again, task))
                return self._keep_or_put_back(task, matches, found, first, on_likely_failure)
        covered = self._search.cover(task, matches)
        self._put_back(grasp, first, rings[0][0])
        if not self._sensor.presses:
            raise HandledFault("the wrist could not turn far enough")
        self._search.failures[task.piece, task.joins] += 1
        evidence = {"coverage": covered.coverage} if covered else {}
        return InsertionResult(Verdict.INCORRECT, "it rode up at every offset", evidence)

    def _suits_capture_trial(self, task: PlacementTask) -> bool:
        rig = self._ctx.station.rig
        searches = rig.arm.sensing != "camera" and rig.cell.search_rings > 0
        return searches and task.sure and len(task.joins) == 1 and self._learner.wants_trial

    def _try_capture(
        self,
        task: PlacementTask,
        matches: Matches,
        grasp: Grasp,
        corrected: Callable[[Pose], Pose],
        look_and_aim: Callable[[], list[list[Pose]]],
    ) -> None:
        """Measure the capture range along the piece's one join, about the pose that fits it: the first of ring 1."""
        aim, side = self._search.rings(task, matches)[1][0], side_curve(matches, task.joins[0][0])

        def seats(offset_mm: complex) -> bool:
            height = self._sensor.press(grasp, corrected(aim.moved(offset_mm)))
            self._ctx.nozzle.rise()
            if height is not None and height > BLOCKED_HEIGHT:
                self._give_up_blocked(grasp, aim)
            return height is not None and height < NEARLY_SEATED_HEIGHT

        def push_mm() -> complex:
            nonlocal aim
            was, aim = aim, look_and_aim()[1][0]
            return aim(complex(side.mean())) - was(complex(side.mean()))

        self._learner.try_capture(complex(aim.turn * (side[-1] - side[0]) / abs(side[-1] - side[0])), seats, push_mm)

    def _try_to_seat(self, task: PlacementTask, grasp: Grasp, pose: Pose) -> tuple[PoseEstimate | Grasp, Pose]:
        """Press at one pose. Returns the measured pose if the piece seated, or else the grasp that now holds it.

        The second result is the motion of the section meanwhile.
        """
        ctx = self._ctx
        if not ctx.nozzle.can_turn_to(pose(grasp.grip), grasp.nozzle_deg(pose)):
            return grasp, UNMOVED  # With poor outlines, a search can be wider than the wrist's reserve.
        height = self._sensor.press(grasp, pose)
        if height is not None and height > NEARLY_SEATED_HEIGHT:
            ctx.nozzle.rise()
            if height > BLOCKED_HEIGHT:
                self._give_up_blocked(grasp, pose)
            return grasp, UNMOVED
        if height is None and not ctx.nozzle.may_be_holding():
            ctx.nozzle.release()
            raise PlacementFault("the cup had lost its seal")
        if height is not None and task.joins:  # A piece may stand proud by less than the error of one height.
            ctx.nozzle.press_harder(pose(grasp.grip), 2)  # If that height was false, the piece rides.
        ctx.nozzle.release()
        view, found = ctx.localizer.locate_released(task.piece, pose)
        # Without a switch, even a riding piece is released. It then hides part of its neighbours, so skip their check.
        arrived = self._arrived(found, pose)
        rides = height is None and arrived and not self._sensor.flat_by_camera(task, found)
        motion = UNMOVED if rides else self._follow_neighbours(task, pose, view)
        if not arrived and motion is not UNMOVED:
            found = ctx.localizer.refine(view, task.piece, motion.after(pose))
        if not self._arrived(found, motion.after(pose)):
            raise PlacementFault("the piece was not where it had been pressed")
        stayed = self._search.slide(pose, found.pose) < 1
        if stayed and self._search.slide(motion.after(pose), found.pose) > _MAX_SLIDE / 2:
            self._recovery.report(Fault.NEIGHBOUR_MOVED, "the neighbours moved and the piece did not", "tried again")
            raise HandledFault(_NEIGHBOURS_MOVED)
        if height is None and not arrived:
            rides = not self._sensor.flat_by_camera(task, found)
        if not rides and self._sensor.press_home(task, grasp, found, height):
            return found, motion
        riding = ctx.localizer.refine(view, task.piece, found.pose, level=1)
        return ctx.pick_and_place.pick(task.piece, riding.pose, pose, level=1), motion

    def _give_up_blocked(self, grasp: Grasp, pose: Pose) -> NoReturn:
        self._put_back(grasp, grasp, pose)
        raise Blocked("something lay on top of its neighbours")

    def _arrived(self, found: PoseEstimate, pose: Pose) -> bool:
        return found.seen and self._search.slide(pose, found.pose) <= _MAX_SLIDE

    def _follow_neighbours(self, task: PlacementTask, pose: Pose, view: View) -> Pose:
        """Check the pieces round a placement, and return the motion of the first that the piece joins."""
        poses = self._ctx.inventory.poses
        neighbour = task.joins[0][1] // 4 if task.joins else None
        was = UNMOVED if neighbour is None else poses[neighbour]
        if not self._recovery.verify_neighbours(task.piece, pose, view):
            raise HandledFault(_NEIGHBOURS_MOVED)
        if neighbour is None:
            return UNMOVED
        self._learner.note_creep(was.distance_to(poses[neighbour])[0])
        return poses[neighbour].after(was.inverse())

    def _keep_or_put_back(
        self, task: PlacementTask, matches: Matches, found: PoseEstimate, first: Grasp, on_failure: Callable[[], None]
    ) -> InsertionResult:
        """Give the verdict on a piece that has seated, and act on it."""
        result = self._judge(task, matches, found)
        if result.verdict != Verdict.CORRECT:
            on_failure()
            self._put_back(self._ctx.pick_and_place.pick(task.piece, found.pose, first.taken_from), first, found.pose)
            return result
        if isinstance(outcome := self._tamped(task, matches, found), Grasp):
            self._put_back(outcome, first, found.pose)
            self._search.failures[task.piece, task.joins] += 1
            return InsertionResult(Verdict.INCORRECT, "it seated once, and would not again", {"coverage": _TIGHT_FIT})
        self._ctx.record(PieceLocated(piece=task.piece, pose=outcome.pose))
        return result

    def _tamped(self, task: PlacementTask, matches: Matches, found: PoseEstimate) -> PoseEstimate | Grasp:
        """Tamp a seated piece if that is needed. Returns its new pose, or its grasp if it would not go back in."""
        needed = self._ctx.station.rig.arm.sensing != "camera" and self._search.needs_tamping(task, matches)
        if not (needed and (direction := towards_neighbours(task, matches))):
            return found
        seated, presses = found.pose, self._sensor.presses
        grasp = self._ctx.pick_and_place.pick(task.piece, seated, seated)
        last = tamp(self._ctx, self._sensor, grasp, direction)
        halfway = seated.moved((last.position - seated.position) / 2)
        outcome = self._seat_at_any(task, grasp, [last, halfway, seated, halfway])
        self._sensor.presses = presses  # The evidence counts only those of the search.
        return outcome

    def _seat_again(self, task: PlacementTask, seated: Pose, target: Pose) -> PoseEstimate:
        """Lift a seated piece and seat it at the target, or failing that where it was."""
        outcome = self._seat_at_any(task, self._ctx.pick_and_place.pick(task.piece, seated, target), [target, seated])
        if isinstance(outcome, Grasp):
            raise PlacementFault("it seated once, and would not again")
        return outcome

    def _seat_at_any(self, task: PlacementTask, grasp: Grasp, poses: list[Pose]) -> PoseEstimate | Grasp:
        for pose in poses:
            if not isinstance(outcome := self._try_to_seat(task, grasp, pose)[0], Grasp):
                return outcome
            grasp = outcome
        return grasp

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


def _moving_with_neighbour(pose: Pose, task: PlacementTask, inventory: PieceInventory) -> Callable[[], Pose]:
    """A function that gives the pose, moved as the piece's neighbours have moved since now."""
    before = {side // 4: inventory.poses[side // 4] for _, side in task.joins}

    def moved() -> Pose:
        neighbour = next((piece for piece in before if piece in inventory.placed), None)
        return pose if neighbour is None else inventory.poses[neighbour].after(before[neighbour].inverse()).after(pose)

    return moved
