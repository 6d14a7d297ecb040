"""The true error of open-loop pick-turn-place moves, which only the simulator can know.

A piece is shown to the controller at its goal, then laid somewhere else at another angle. The controller looks at it
once, and puts it back without looking again. That is the cell's own task, aiming at a place that it has seen, and it
needs no fit between the controller's coordinates and the true ones, which could hide an error.
"""

import cmath
import math
from typing import Any, Protocol

import numpy as np

from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask, TaskRequest
from jigcell.sim.operator import SimulatedOperator

MOVES = 100
_MOVES_A_HOMING = 20
_HINT_MM = 3.0
"""The controller is told only roughly where to look."""


class Placer(Protocol):
    def home(self) -> None: ...

    def reaches(self, point: complex) -> bool: ...

    def note_goal(self, near: complex) -> None:
        """Look at the piece there, and remember how it lies."""

    def put_back(self, near: complex) -> bool:
        """Look at it where it lies now, and move it to the goal. False if the wrist cannot turn that far."""


def placement_errors(
    rig: Rig, operator: SimulatedOperator, placer: Placer, seed: int, moves: int = MOVES
) -> dict[str, Any]:
    """The entries for `world.json`. The table is left as it was found."""
    rng = np.random.default_rng([seed, 102])
    misses_mm: list[float] = []
    misses_deg: list[float] = []

    def roughly(point: complex) -> complex:
        return point + complex(*rng.uniform(-_HINT_MM, _HINT_MM, 2))

    operator(TaskRequest(chore=OperatorTask.PREPARE))
    placer.home()
    body = operator.lay_piece(_anywhere(rig, placer, rng))
    while len(misses_mm) < moves:
        body.position = _anywhere(rig, placer, rng)
        goal, goal_turn = body.position, body.turn
        placer.note_goal(roughly(goal))
        if rng.integers(_MOVES_A_HOMING) == 0:
            placer.home()
        body.position, body.turn = _anywhere(rig, placer, rng), cmath.rect(1, rng.uniform(0, math.tau))
        if placer.put_back(roughly(body.position)):
            misses_mm.append(abs(body.position - goal))
            misses_deg.append(abs(math.degrees(cmath.phase(body.turn / goal_turn))))
    operator(TaskRequest(chore=OperatorTask.FINISH))
    return {"placement_error_mm": _summary(misses_mm), "placement_error_deg": _summary(misses_deg)}


def _anywhere(rig: Rig, placer: Placer, rng: np.random.Generator) -> complex:
    """Evenly over the areas, wherever a piece fits and the nozzle reaches."""
    areas = (*rig.table.supply, rig.table.assembly)
    sizes = np.array([math.prod(area.size_mm) for area in areas])
    while True:
        area = areas[rng.choice(len(areas), p=sizes / sizes.sum())]
        play_mm = np.maximum(np.subtract(area.size_mm, rig.pieces.largest_mm), 0) / 2
        if placer.reaches(point := complex(*area.centre_mm) + complex(*rng.uniform(-play_mm, play_mm))):
            return point


def _summary(misses: list[float]) -> dict[str, float]:
    return {"p95": round(float(np.percentile(misses, 95)), 4), "max": round(max(misses), 4), "moves": len(misses)}
