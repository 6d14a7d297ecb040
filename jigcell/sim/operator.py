"""The simulator's side of calibration: a person who does the manual tasks, and a measure of the true placing error."""

import cmath
import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import shapely
from pydantic import TypeAdapter

from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask, SetupRequest, TaskReply, TaskRequest
from jigcell.geometry import Pose, degrees, rotation
from jigcell.sim.body import Body
from jigcell.sim.head import Head
from jigcell.sim.owner import Owner
from jigcell.sim.physics import random_in_disc
from jigcell.sim.table import Print

_REQUEST = TypeAdapter[TaskRequest | SetupRequest](TaskRequest | SetupRequest)
_STREAM = 100
"""The number of the operator's random stream, chosen to differ from the simulation's."""
# A person's errors, all assumed.
_STICKER_MM, _TARGET_MM, _UNDER_CUP_MM = 2.0, 6.0, 1.5  # The largest in laying a sticker, the target and a piece.
_EYE_MM, _PAPER_MM = 0.15, 0.05  # The scatter in centring the cup by eye, and in finding the table with paper.
# The measurement of placing error. All assumed.
MOVES = 100  # How many moves are measured.
_MOVES_PER_HOMING = 20  # On average, so that homing's error is included.
_HINT_MM = 3.0  # The largest error in telling the controller where to look.


@dataclass(frozen=True)
class Prints:
    """The printed calibration target and stickers."""

    target: Print
    fiducial: Print
    head_mark: Print


class SimulatedOperator:
    """Does calibration's manual tasks. It takes the pieces off the table first, and puts them back afterwards."""

    def __init__(self, rig: Rig, head: Head, prints: Prints, seed: int) -> None:
        self._rig, self._head, self._table, self._prints, self._seed = rig, head, head.table, prints, seed
        self._rng = np.random.default_rng([seed, _STREAM])
        self._fiducials_mm = rig.table.fiducials_mm
        self._fiducials: list[Print] = []
        self._boxed: list[tuple[Body, Pose, int]] = []
        self._jogged = False

    def __call__(self, request: TaskRequest) -> TaskReply:
        at = complex(*request.at_mm)
        match request.task:
            case OperatorTask.PREPARE:
                self.stick_fiducials()
                self._box_pieces()
            case OperatorTask.LAY_TARGET:
                turn = rotation(self._rng.uniform(-8, 8))
                laid = replace(self._prints.target, position=at + random_in_disc(self._rng, _TARGET_MM), turn=turn)
                self._table.prints[:] = [*self._fiducials, laid]
            case OperatorTask.CLEAR:
                self._table.prints[:] = self._fiducials
            case OperatorTask.LAY_PIECE:
                self.lay_piece(self._head.cup + random_in_disc(self._rng, _UNDER_CUP_MM))
            case OperatorTask.JOG:
                return TaskReply(nudge_mm=self._nudge())
            case OperatorTask.FINISH:
                self._unbox_pieces()
        return TaskReply()

    def answer(self, request: bytes) -> bytes:
        """Do a task given in JSON by a controller in another process. Raises `ValueError` for a bad request."""
        task = _REQUEST.validate_json(request)
        return (self(task) if isinstance(task, TaskRequest) else self._help_set_up(task)).model_dump_json().encode()

    def _help_set_up(self, request: SetupRequest) -> TaskReply:
        match request.setup:
            case "push_nozzle" | "let_nozzle_go":
                self._head.pushed_in = request.setup == "push_nozzle"
            case "stick_fiducials":
                self._fiducials_mm = request.fiducials_mm
                self.stick_fiducials()
            case "spread_pieces":
                self._box_pieces()
                pieces = [body for body, _, _ in self._boxed]
                owner = Owner(self._table, pieces, self._seed, touching_share=0.0)
                owner.spread([request.areas], len(pieces), 0.0)
                self._boxed = []
        return TaskReply()

    def stick_fiducials(self) -> None:
        """The places depend only on the seed, so that a rebuilt world matches its earlier calibration."""
        rng = np.random.default_rng([self._seed, _STREAM + 1])

        def stuck(sticker: Print, at: complex) -> Print:
            position = at + random_in_disc(rng, _STICKER_MM)
            return replace(sticker, position=position, turn=cmath.rect(1, rng.uniform(-0.1, 0.1)))

        self._fiducials = [stuck(self._prints.fiducial, complex(*at)) for at in self._fiducials_mm]
        self._table.prints[:] = self._fiducials
        if self._rig.camera.mount == "fixed":
            self._head.mark = stuck(self._prints.head_mark, 0j)

    def lay_piece(self, at: complex) -> Body:
        """Clear the table, and lay one random piece with the centre of its largest inscribed circle at `at`."""
        self._box_pieces()
        body = self._boxed[self._rng.integers(len(self._boxed))][0]
        body.turn, body.level = cmath.rect(1, self._rng.uniform(0, math.tau)), 0
        circle = shapely.maximum_inscribed_circle(shapely.buffer(body.shape, 0), 0.1)
        body.position = at - body.turn * complex(*circle.coords[0])
        self._table.bodies.append(body)
        return body

    def _box_pieces(self) -> None:
        bodies = [*self._table.bodies, *([self._head.held] if self._head.held else [])]
        self._boxed = self._boxed or [(body, body.pose, body.level) for body in bodies]
        self._table.bodies.clear()
        self._head.held = None

    def _unbox_pieces(self) -> None:
        self._box_pieces()
        for body, pose, level in self._boxed:
            body.place(pose, level)
            self._table.bodies.append(body)
        self._boxed = []
        self._table.prints[:] = self._fiducials

    def _nudge(self) -> tuple[float, float, float] | None:
        """Alternately return the whole jog to the nearest fiducial, and None to say that the cup is there."""
        self._jogged = not self._jogged
        if not self._jogged:
            return None
        offset = min((sticker.position - self._head.cup for sticker in self._fiducials), key=abs)
        x, y, z = self._rng.normal(0, (_EYE_MM, _EYE_MM, _PAPER_MM))
        return offset.real + x, offset.imag + y, self._head.contact_z_mm() - self._head.pose.z_mm + z


class Placer(Protocol):
    def home(self) -> None: ...

    def reaches(self, point: complex) -> bool: ...

    def note_goal(self, near: complex) -> None:
        """Locate the piece near that point, and remember its pose as the goal."""

    def put_back(self, near: complex) -> bool:
        """Locate the piece again, and move it to the goal. False if the wrist cannot turn that far."""


def placement_errors(
    rig: Rig, operator: SimulatedOperator, placer: Placer, seed: int, moves: int = MOVES
) -> dict[str, Any]:
    """Measure the true error of open-loop moves, for `world.json`. The table is left as it was found.

    A piece is shown at its goal, then laid elsewhere at another angle. The controller looks at it once, and puts it
    back. This needs no fit between the controller's coordinates and the true ones, and such a fit could hide an error.
    """
    rng = np.random.default_rng([seed, 102])
    errors_mm: list[float] = []
    errors_deg: list[float] = []

    def roughly(point: complex) -> complex:
        return point + complex(*rng.uniform(-_HINT_MM, _HINT_MM, 2))

    operator(TaskRequest(task=OperatorTask.PREPARE))
    placer.home()
    body = operator.lay_piece(_random_point(rig, placer, rng))
    while len(errors_mm) < moves:
        body.position = _random_point(rig, placer, rng)
        goal, goal_turn = body.position, body.turn
        placer.note_goal(roughly(goal))
        if rng.integers(_MOVES_PER_HOMING) == 0:
            placer.home()
        body.position, body.turn = _random_point(rig, placer, rng), cmath.rect(1, rng.uniform(0, math.tau))
        if placer.put_back(roughly(body.position)):
            errors_mm.append(abs(body.position - goal))
            errors_deg.append(abs(degrees(body.turn / goal_turn)))
    operator(TaskRequest(task=OperatorTask.FINISH))
    return {"placement_error_mm": _summary(errors_mm), "placement_error_deg": _summary(errors_deg)}


def _random_point(rig: Rig, placer: Placer, rng: np.random.Generator) -> complex:
    """A point drawn uniformly from the parts of the areas where a piece fits and the nozzle reaches."""
    areas = (*rig.table.supply, rig.table.assembly)
    sizes = np.array([math.prod(area.size_mm) for area in areas])
    while True:
        area = areas[rng.choice(len(areas), p=sizes / sizes.sum())]
        play_mm = np.maximum(np.subtract(area.size_mm, rig.pieces.largest_mm), 0) / 2
        if placer.reaches(point := complex(*area.centre_mm) + complex(*rng.uniform(-play_mm, play_mm))):
            return point


def _summary(errors: list[float]) -> dict[str, float]:
    return {"p95": round(float(np.percentile(errors, 95)), 4), "max": round(max(errors), 4), "moves": len(errors)}
