"""The physical test of a placement: pick, turn, press, look, and a verdict."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

from jigcell.events import PieceLocated
from jigcell.geometry import Pose, degrees
from jigcell.manipulation.context import ManipulationContext
from jigcell.manipulation.faults import Blocked, Fault, ForeignObjectFound, HandledFault, PlacementFault
from jigcell.manipulation.nozzle import ABOVE_ANY_PIECE
from jigcell.manipulation.offset import PlacingOffset
from jigcell.manipulation.pick_and_place import CLEARANCE_MM, Grasp
from jigcell.manipulation.placement import PlacementTask, gaps_mm, misfit_mm, search_poses
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.verdict_rule import SeamMeasurement, VerdictRule
from jigcell.matching import Matches
from jigcell.perception.pose_refinement import PoseEstimate
from jigcell.solver import Verdict

_FLAT = 0.12
"""A piece is seated when its height is within this share of its thickness."""
_TWO_UNDER = 2.5
"""Above this contact height, in thicknesses, the piece rests on more than its neighbours. Riding on them gives 2."""
_STRAINED = 0.75
"""A piece that slid this share of the capture range may have stopped short of its seat, and is pressed again."""
_UNUSUAL = 4.0
"""So is one that slid this many times as far as most do."""
_RESEATS = 3
_NEIGHBOURS_MOVED = "its neighbours were not where they had been"
_FIRST_SEAMS = 3
_REASONS = {
    Verdict.CORRECT: "it seated",
    Verdict.INCORRECT: "it seated with a clear gap",
    Verdict.UNDECIDABLE: "it seated, but its seams decided nothing",
}


@dataclass(frozen=True)
class InsertionResult:
    verdict: Verdict
    reason: str
    evidence: dict[str, float] = field(default_factory=dict)


class InsertionTest:
    def __init__(self, context: ManipulationContext, recovery: FaultRecovery, verdict_rule: VerdictRule) -> None:
        self._verdict_rule = verdict_rule
        self._inventory, self._record, self._settings = context.inventory, context.record, context.station.rig.cell
        self._localizer, self._nozzle, self._pick_and_place, self._recovery = (
            context.localizer,
            context.nozzle,
            context.pick_and_place,
            recovery,
        )
        self._guard, self._fixed_camera = context.guard, context.station.calibration.mount == "fixed"
        self._offset = PlacingOffset()
        recovery.after_homing = self._offset.forget
        self._slides: deque[float] = deque(maxlen=30)
        self._seams_mm: deque[float] = deque(maxlen=200)
        self._presses = 0

    def test(self, task: PlacementTask, matches: Matches, on_doubt: Callable[[], None]) -> InsertionResult:
        """Afterwards the piece is seated if the verdict is correct, and otherwise lies clear, unless it is lost.

        `on_doubt` is called once an incorrect verdict has become likely, while the arm still has work to do.
        """
        self._presses = 0
        rings = search_poses(task, matches, self._inventory, self._settings)
        evidence = {"misfit_mm": misfit_mm(task, matches, self._inventory)}
        # A fixed camera checks the place now, while the arm is out of its way. A head camera does so on arriving.
        if self._fixed_camera:
            self._guard.check_place(task.piece, rings[0][0])
        try:
            self._clear_the_way(task.piece, rings[0][0])
            outcome = self._test(task, matches, rings, on_doubt)
        except PlacementFault as fault:
            self._recovery.mend(task.piece, rings[0][0], fault)
            outcome = InsertionResult(Verdict.UNDECIDABLE, str(fault))
        return InsertionResult(
            outcome.verdict, outcome.reason, evidence | outcome.evidence | {"presses": self._presses}
        )

    def _clear_the_way(self, piece: int, aim: Pose) -> None:
        inventory = self._inventory
        for other in inventory.beside(piece, aim, CLEARANCE_MM):
            if other not in inventory.placed:
                self._guard.check_place(other, inventory.poses[other])
                self._pick_and_place.return_to_supply(other)

    def _test(
        self, task: PlacementTask, matches: Matches, rings: list[list[Pose]], on_doubt: Callable[[], None]
    ) -> InsertionResult:
        self._measure_offset(task.piece, rings[0][0])
        hold = first = self._pick_and_place.fetch(task.piece, rings[0][0])
        swing = rings[0][0].turn / hold.taken_from.turn
        for number, ring in enumerate(rings):
            if number == max(len(rings) - 1, 1):
                on_doubt()
            for aim in ring:
                sent = self._offset.corrected(aim, swing) if hold is first else aim
                if number == 0 and not self._fixed_camera:
                    self._nozzle.hover(sent(hold.grip), hold.nozzle_deg(sent))
                    self._check_place_with_piece(hold, first, aim)
                result = self._seat(task, hold, sent)
                if isinstance(result, Grasp):
                    hold = result
                    if number == 0:  # It may be riding on an object that has only just come.
                        self._check_place_with_piece(hold, first, aim)
                    continue
                if not task.joins and self._slide(aim, result.pose) > _STRAINED / 2:
                    self._offset.suspect()  # With no neighbour to pull it home, the error is the arm's.
                self._offset.note(searched=number > 0)
                found = self._relaxed(task, aim, result, self._offset.wary)
                outcome = self._judge(task, matches, found)
                if outcome.verdict == Verdict.CORRECT:
                    self._record(PieceLocated(piece=task.piece, pose=found.pose))
                else:
                    on_doubt()
                    self._put_back(
                        self._pick_and_place.pick(task.piece, found.pose, first.taken_from), first, found.pose
                    )
                return outcome
        self._put_back(hold, first, rings[0][0])
        return InsertionResult(Verdict.INCORRECT, "it rode up at every offset")

    def _check_place_with_piece(self, hold: Grasp, first: Grasp, aim: Pose) -> None:
        """Look for an object with the piece on the nozzle. A stop would let it fall, so it is put back first."""
        try:
            self._guard.check_place(hold.piece, aim, held=True)
        except ForeignObjectFound:
            self._return_to_supply(
                hold, first
            )  # If the piece is not on the nozzle after all, this raises `PlacementFault`.
            raise

    def _measure_offset(self, piece: int, aim: Pose) -> None:
        was = self._inventory.poses[piece]
        if self._offset.worth_measuring(aim.turn / was.turn):
            if not self._offset.measured:
                self._recovery.home()  # Lost steps look just the same.
                if not self._recovery.verify_neighbours(piece, aim):
                    raise HandledFault(_NEIGHBOURS_MOVED)
            sent, landed = self._pick_and_place.turn_towards(piece, aim)
            self._offset.learn(sent, landed, sent.turn / was.turn)

    def _seat(self, task: PlacementTask, hold: Grasp, pose: Pose) -> PoseEstimate | Grasp:
        """Press the piece there. If it seats it is let go and seen; if not, it is on the nozzle still or again."""
        height = self._press(hold, pose)
        if height is not None and height > 1 + _FLAT:
            self._nozzle.rise()
            if height > _TWO_UNDER:
                self._put_back(hold, hold, pose)
                raise Blocked("something lay on top of its neighbours")
            return hold
        if height is None and not self._nozzle.may_hold():
            self._nozzle.let_go()
            raise PlacementFault("the cup had lost its seal")
        self._nozzle.let_go()
        view, found = self._localizer.locate_without_moving(task.piece, pose)
        arrived = found.seen and self._slide(pose, found.pose) <= 4
        # With no switch, a piece is let go even where it rides, and then hides part of its neighbours.
        rides = height is None and arrived and not self._looks_flat(task, found)
        if not rides and not self._recovery.verify_neighbours(task.piece, pose, view):
            raise HandledFault(_NEIGHBOURS_MOVED)
        if not arrived:
            raise PlacementFault("the piece was not where it had been pressed")
        if not rides and (height is None or self._feels_flat(task, hold, found)):
            return found
        return self._pick_and_place.pick(
            task.piece, self._localizer.sight(view, task.piece, found.pose, 1).pose, pose, level=1
        )

    def _press(self, hold: Grasp, pose: Pose) -> float | None:
        """A height that is neither seated nor riding must come twice to be believed, unless no piece is so high."""
        self._presses += 1
        first = height = self._pick_and_place.press(hold, pose, 2)
        if first is not None and first < ABOVE_ANY_PIECE and min(abs(first - 1), abs(first - 2)) > _FLAT:
            self._nozzle.rise()
            self._presses += 1
            height = self._pick_and_place.press(hold, pose, 2)
            if height is not None and abs(height - first) > _FLAT:
                self._recovery.note(Fault.FALSE_HEIGHT, f"a height of {first:.2f} thicknesses", "pressed again")
        if height is not None and height < 1 - 2 * _FLAT:
            self._nozzle.let_go()
            raise PlacementFault("the nozzle came down empty")
        return height

    def _looks_flat(self, task: PlacementTask, found: PoseEstimate) -> bool:
        """For a rig with no switch."""
        thickness_mm = self._localizer.height_mm()
        rise_mm, sd_mm = self._localizer.rise_by_parallax(task.piece, found.pose, found)
        flat, riding = (abs(rise_mm - level * thickness_mm) < 3 * sd_mm + 0.2 * thickness_mm for level in (0, 1))
        if flat == riding and task.joins and not task.operator_confirmed:
            raise HandledFault("the camera could not tell whether it lay flat")
        return flat or not riding or not task.joins

    def _feels_flat(self, task: PlacementTask, hold: Grasp, found: PoseEstimate) -> bool:
        """For a piece that has read as seated: unless it is sure and looks so too, the empty cup touches it."""
        if task.sure and found.rise_mm + 2 * found.rise_sd_mm < 0.75 * self._localizer.height_mm():
            return True
        height = self._nozzle.press(found.pose(hold.grip), self._nozzle.turn_deg, 1, 2)
        self._nozzle.rise()
        if height is not None and height > 1.5:
            self._recovery.note(Fault.FALSE_HEIGHT, "a piece that had read as seated rode up", "picked it up again")
            return False
        return True

    def _slide(self, sent: Pose, landed: Pose) -> float:
        """How far a piece moved in seating, in capture ranges."""
        slid_mm, turned_deg = sent.distance_to(landed)
        return max(slid_mm / self._settings.capture_mm, turned_deg / self._settings.capture_deg)

    def _relaxed(self, task: PlacementTask, sent: Pose, found: PoseEstimate, suspect: bool) -> PoseEstimate:
        """A join left under strain would send every later piece of the frame further off."""
        usual = min(max(_UNUSUAL * median(self._slides or [0]), _STRAINED / 2), _STRAINED)
        self._slides.append(self._slide(sent, found.pose))
        for _ in range(_RESEATS if task.joins else 0):
            if found.free < 0.15 or (not suspect and self._slide(sent, found.pose) < usual):
                break
            onward = 0.0 if suspect else 0.3
            slid = found.pose.position - sent.position, degrees(found.pose.turn / sent.turn)
            sent, suspect = found.pose.moved(onward * slid[0], onward * slid[1]), False
            result = self._seat(task, self._pick_and_place.pick(task.piece, found.pose, sent), sent)
            if isinstance(result, Grasp):
                result = self._seat(task, result, found.pose)
            if isinstance(result, Grasp):
                raise PlacementFault("it seated once, and would not again")
            found = result
        return found

    def _judge(self, task: PlacementTask, matches: Matches, found: PoseEstimate) -> InsertionResult:
        seams = [gaps_mm(join, found.pose, matches, self._inventory) for join in task.joins]
        widest_mm, rms_mm = (max(values) for values in zip((0.0, 0.0), *seams, strict=True))
        # The matcher's figure is from its best fits, so the seams that have seated are the better guide to the noise.
        noise_mm = max(median([*self._seams_mm, *[2 * matches.noise] * _FIRST_SEAMS]), matches.noise)
        self._seams_mm.extend(rms for _, rms in seams)
        evidence = {"gap_mm": widest_mm, "seam_mm": rms_mm}
        measured = SeamMeasurement(
            task.piece, task.joins, widest_mm, rms_mm, noise_mm, found.sd_mm, task.operator_confirmed
        )
        verdict = Verdict(self._verdict_rule(measured))
        return InsertionResult(verdict, _REASONS[verdict], evidence)

    def _put_back(self, hold: Grasp, first: Grasp, aim: Pose) -> None:
        """A failure counts only if the piece had not slipped, nothing was in its way, and no neighbour had moved."""
        self._return_to_supply(hold, first)
        self._guard.check_place(hold.piece, aim)
        if not self._recovery.verify_neighbours(hold.piece, aim):
            raise HandledFault(_NEIGHBOURS_MOVED)

    def _return_to_supply(self, hold: Grasp, first: Grasp) -> None:
        meant = first.taken_from
        if hold is not first or self._inventory.beside(hold.piece, meant, CLEARANCE_MM / 2):
            meant = self._pick_and_place.room_for(hold, meant.position)
        if self._slide(meant, self._pick_and_place.set_down(hold.unturned(), meant)) > 1:
            raise PlacementFault("it had moved on the cup")
