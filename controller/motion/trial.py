"""The physical test of a placement: pick, turn, press, look, and a verdict."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

from controller.matching import Matches
from controller.motion.aim import Job, aims, gaps_mm, misfit_mm
from controller.motion.bench import Bench
from controller.motion.carrier import CLEARANCE_MM, Hold
from controller.motion.faults import Blocked, Explained, Fault, ForeignObjectFound, Mishap
from controller.motion.nozzle import ABOVE_ANY_PIECE
from controller.motion.offset import PlacingOffset
from controller.motion.pose import Pose, degrees
from controller.motion.sight import Sighting
from controller.motion.tidy import Tidier
from controller.solver import Verdict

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
_GAP_NOISES, _GAP_MM = 4.5, 0.1
"""A clear gap is wider than so many times a true join's RMS gap, and so much more."""


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str
    evidence: dict[str, float] = field(default_factory=dict)


class Trials:
    def __init__(self, bench: Bench, tidier: Tidier) -> None:
        self._stock, self._record, self._settings = bench.stock, bench.record, bench.station.rig.cell
        self._eyes, self._nozzle, self._carrier, self._tidier = bench.eyes, bench.nozzle, bench.carrier, tidier
        self._guard, self._fixed_camera = bench.guard, bench.station.calibration.mount == "fixed"
        self._offset = PlacingOffset()
        tidier.after_homing = self._offset.forget
        self._slides: deque[float] = deque(maxlen=30)
        self._seams_mm: deque[float] = deque(maxlen=200)
        self._presses = 0

    def test(self, job: Job, matches: Matches, on_doubt: Callable[[], None]) -> Outcome:
        """Afterwards the piece is seated if the verdict is correct, and otherwise lies clear, unless it is lost.

        `on_doubt` is called once an incorrect verdict has become likely, while the arm still has work to do.
        """
        self._presses = 0
        rings = aims(job, matches, self._stock, self._settings)
        evidence = {"misfit_mm": misfit_mm(job, matches, self._stock)}
        # A fixed camera checks the place now, while the arm is out of its way. A head camera does so on arriving.
        if self._fixed_camera:
            self._guard.check_place(job.piece, rings[0][0])
        try:
            self._clear_the_way(job.piece, rings[0][0])
            outcome = self._test(job, matches, rings, on_doubt)
        except Mishap as mishap:
            self._tidier.mend(job.piece, rings[0][0], mishap)
            outcome = Outcome(Verdict.UNDECIDABLE, str(mishap))
        return Outcome(outcome.verdict, outcome.reason, evidence | outcome.evidence | {"presses": self._presses})

    def _clear_the_way(self, piece: int, aim: Pose) -> None:
        stock = self._stock
        for other in stock.beside(piece, aim, CLEARANCE_MM):
            if other not in stock.placed:
                self._guard.check_place(other, stock.poses[other])
                self._carrier.stow(other)

    def _test(self, job: Job, matches: Matches, rings: list[list[Pose]], on_doubt: Callable[[], None]) -> Outcome:
        self._measure_offset(job.piece, rings[0][0])
        hold = first = self._carrier.fetch(job.piece, rings[0][0])
        swing = rings[0][0].turn / hold.taken_from.turn
        for number, ring in enumerate(rings):
            if number == max(len(rings) - 1, 1):
                on_doubt()
            for aim in ring:
                sent = self._offset.corrected(aim, swing) if hold is first else aim
                if number == 0 and not self._fixed_camera:
                    self._nozzle.hover(sent(hold.grip), hold.nozzle_deg(sent))
                    self._check_place_with_piece(hold, first, aim)
                result = self._seat(job, hold, sent)
                if isinstance(result, Hold):
                    hold = result
                    if number == 0:  # It may be riding on an object that has only just come.
                        self._check_place_with_piece(hold, first, aim)
                    continue
                if not job.joins and self._slide(aim, result.pose) > _STRAINED / 2:
                    self._offset.suspect()  # With no neighbour to pull it home, the error is the arm's.
                self._offset.note(searched=number > 0)
                found = self._relaxed(job, aim, result, self._offset.wary)
                outcome = self._judge(job, matches, found)
                if outcome.verdict == Verdict.CORRECT:
                    self._record("lies", piece=job.piece, pose=found.pose.written())
                else:
                    on_doubt()
                    self._put_back(self._carrier.pick(job.piece, found.pose, first.taken_from), first, found.pose)
                return outcome
        self._put_back(hold, first, rings[0][0])
        return Outcome(Verdict.INCORRECT, "it rode up at every offset")

    def _check_place_with_piece(self, hold: Hold, first: Hold, aim: Pose) -> None:
        """Look for an object with the piece on the nozzle. A stop would let it fall, so it is put back first."""
        try:
            self._guard.check_place(hold.piece, aim, held=True)
        except ForeignObjectFound:
            self._return_to_supply(hold, first)  # If the piece is not on the nozzle after all, this raises `Mishap`.
            raise

    def _measure_offset(self, piece: int, aim: Pose) -> None:
        was = self._stock.poses[piece]
        if self._offset.worth_measuring(aim.turn / was.turn):
            if not self._offset.measured:
                self._tidier.home()  # Lost steps look just the same.
                if not self._tidier.check_round(piece, aim):
                    raise Explained(_NEIGHBOURS_MOVED)
            sent, landed = self._carrier.turn_towards(piece, aim)
            self._offset.learn(sent, landed, sent.turn / was.turn)

    def _seat(self, job: Job, hold: Hold, pose: Pose) -> Sighting | Hold:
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
            raise Mishap("the cup had lost its seal")
        self._nozzle.let_go()
        view, found = self._eyes.glance(job.piece, pose)
        arrived = found.seen and self._slide(pose, found.pose) <= 4
        # With no switch, a piece is let go even where it rides, and then hides part of its neighbours.
        rides = height is None and arrived and not self._looks_flat(job, found)
        if not rides and not self._tidier.check_round(job.piece, pose, view):
            raise Explained(_NEIGHBOURS_MOVED)
        if not arrived:
            raise Mishap("the piece was not where it had been pressed")
        if not rides and (height is None or self._feels_flat(job, hold, found)):
            return found
        return self._carrier.pick(job.piece, self._eyes.sight(view, job.piece, found.pose, 1).pose, pose, level=1)

    def _press(self, hold: Hold, pose: Pose) -> float | None:
        """A height that is neither seated nor riding must come twice to be believed, unless no piece is so high."""
        self._presses += 1
        first = height = self._carrier.press(hold, pose, 2)
        if first is not None and first < ABOVE_ANY_PIECE and min(abs(first - 1), abs(first - 2)) > _FLAT:
            self._nozzle.rise()
            self._presses += 1
            height = self._carrier.press(hold, pose, 2)
            if height is not None and abs(height - first) > _FLAT:
                self._tidier.note(Fault.FALSE_HEIGHT, f"a height of {first:.2f} thicknesses", "pressed again")
        if height is not None and height < 1 - 2 * _FLAT:
            self._nozzle.let_go()
            raise Mishap("the nozzle came down empty")
        return height

    def _looks_flat(self, job: Job, found: Sighting) -> bool:
        """For a rig with no switch."""
        thickness_mm = self._eyes.height_mm()
        rise_mm, sd_mm = self._eyes.rise_by_parallax(job.piece, found.pose, found)
        flat, riding = (abs(rise_mm - level * thickness_mm) < 3 * sd_mm + 0.2 * thickness_mm for level in (0, 1))
        if flat == riding and job.joins and not job.vouched:
            raise Explained("the camera could not tell whether it lay flat")
        return flat or not riding or not job.joins

    def _feels_flat(self, job: Job, hold: Hold, found: Sighting) -> bool:
        """For a piece that has read as seated: unless it is sure and looks so too, the empty cup touches it."""
        if job.sure and found.rise_mm + 2 * found.rise_sd_mm < 0.75 * self._eyes.height_mm():
            return True
        height = self._nozzle.press(found.pose(hold.grip), self._nozzle.turn_deg, 1, 2)
        self._nozzle.rise()
        if height is not None and height > 1.5:
            self._tidier.note(Fault.FALSE_HEIGHT, "a piece that had read as seated rode up", "picked it up again")
            return False
        return True

    def _slide(self, sent: Pose, landed: Pose) -> float:
        """How far a piece moved in seating, in capture ranges."""
        slid_mm, turned_deg = sent.apart(landed)
        return max(slid_mm / self._settings.capture_mm, turned_deg / self._settings.capture_deg)

    def _relaxed(self, job: Job, sent: Pose, found: Sighting, suspect: bool) -> Sighting:
        """A join left under strain would send every later piece of the frame further off."""
        usual = min(max(_UNUSUAL * median(self._slides or [0]), _STRAINED / 2), _STRAINED)
        self._slides.append(self._slide(sent, found.pose))
        for _ in range(_RESEATS if job.joins else 0):
            if found.free < 0.15 or (not suspect and self._slide(sent, found.pose) < usual):
                break
            onward = 0.0 if suspect else 0.3
            slid = found.pose.position - sent.position, degrees(found.pose.turn / sent.turn)
            sent, suspect = found.pose.nudged(onward * slid[0], onward * slid[1]), False
            result = self._seat(job, self._carrier.pick(job.piece, found.pose, sent), sent)
            if isinstance(result, Hold):
                result = self._seat(job, result, found.pose)
            if isinstance(result, Hold):
                raise Mishap("it seated once, and would not again")
            found = result
        return found

    def _judge(self, job: Job, matches: Matches, found: Sighting) -> Outcome:
        seams = [gaps_mm(join, found.pose, matches, self._stock) for join in job.joins]
        widest_mm, rms_mm = (max(values) for values in zip((0.0, 0.0), *seams, strict=True))
        # The matcher's figure is from its best fits, so the seams that have seated are the better guide to the noise.
        noise_mm = max(median([*self._seams_mm, *[2 * matches.noise] * _FIRST_SEAMS]), matches.noise)
        self._seams_mm.extend(rms for _, rms in seams)
        evidence = {"gap_mm": widest_mm, "seam_mm": rms_mm}
        if widest_mm > _GAP_NOISES * noise_mm + _GAP_MM + 2 * found.sd_mm and not job.vouched:
            return Outcome(Verdict.INCORRECT, "it seated with a clear gap", evidence)
        return Outcome(Verdict.CORRECT, "it seated", evidence)

    def _put_back(self, hold: Hold, first: Hold, aim: Pose) -> None:
        """A failure counts only if the piece had not slipped, nothing was in its way, and no neighbour had moved."""
        self._return_to_supply(hold, first)
        self._guard.check_place(hold.piece, aim)
        if not self._tidier.check_round(hold.piece, aim):
            raise Explained(_NEIGHBOURS_MOVED)

    def _return_to_supply(self, hold: Hold, first: Hold) -> None:
        meant = first.taken_from
        if hold is not first or self._stock.beside(hold.piece, meant, CLEARANCE_MM / 2):
            meant = self._carrier.room_for(hold, meant.position)
        if self._slide(meant, self._carrier.set_down(hold.unturned(), meant)) > 1:
            raise Mishap("it had moved on the cup")
