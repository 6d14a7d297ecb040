"""The simulated person who helps with calibration, about as accurately as a person does."""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np
import shapely

from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask, TaskReply, TaskRequest
from jigcell.sim.body import Body
from jigcell.sim.head import Head
from jigcell.sim.table import Print

_STREAM = 100
"""Apart from the simulation's own random streams."""
_STICKER_MM, _TARGET_MM, _UNDER_CUP_MM = 2.0, 6.0, 1.5
"""How far from where it was asked for each thing may be laid."""
_EYE_MM, _PAPER_MM = 0.15, 0.05
"""The scatter in centring the cup by eye, and in finding the table with a slip of paper."""


@dataclass(frozen=True)
class Prints:
    """What came out of the printer."""

    target: Print
    fiducial: Print
    head_mark: Print


class SimulatedOperator:
    """While the rig is being calibrated the pieces wait in their box. Afterwards they lie just as before."""

    def __init__(self, rig: Rig, head: Head, prints: Prints, seed: int) -> None:
        self._rig, self._head, self._table, self._prints, self._seed = rig, head, head.table, prints, seed
        self._rng = np.random.default_rng([seed, _STREAM])
        self._fiducials: list[Print] = []
        self._boxed: list[tuple[Body, complex, complex, int]] = []
        self._jogged = False

    def __call__(self, request: TaskRequest) -> TaskReply:
        at = complex(*request.at_mm)
        match request.chore:
            case OperatorTask.PREPARE:
                self.stick_fiducials()
                self._box_pieces()
            case OperatorTask.LAY_TARGET:
                turn = cmath.rect(1, math.radians(self._rng.uniform(-8, 8)))
                laid = replace(self._prints.target, position=at + _off(self._rng, _TARGET_MM), turn=turn)
                self._table.prints[:] = [*self._fiducials, laid]
            case OperatorTask.CLEAR:
                self._table.prints[:] = self._fiducials
            case OperatorTask.LAY_PIECE:
                self.lay_piece(self._head.cup + _off(self._rng, _UNDER_CUP_MM))
            case OperatorTask.JOG:
                return TaskReply(nudge_mm=self._nudge())
            case OperatorTask.FINISH:
                self._unbox_pieces()
        return TaskReply()

    def answer(self, request: bytes) -> bytes:
        """The same in JSON, for a controller in another process. Raises `ValueError` for a bad request."""
        return self(TaskRequest.model_validate_json(request)).model_dump_json().encode()

    def stick_fiducials(self) -> None:
        """Always in the same places for one seed, so that a world made anew matches its old calibration."""
        rng = np.random.default_rng([self._seed, _STREAM + 1])

        def stuck(sticker: Print, at: complex) -> Print:
            return replace(sticker, position=at + _off(rng, _STICKER_MM), turn=cmath.rect(1, rng.uniform(-0.1, 0.1)))

        self._fiducials = [stuck(self._prints.fiducial, complex(*at)) for at in self._rig.table.fiducials_mm]
        self._table.prints[:] = self._fiducials
        if self._rig.camera.mount == "fixed":
            self._head.mark = stuck(self._prints.head_mark, 0j)

    def lay_piece(self, at: complex) -> Body:
        """Put any one piece from the box on the cleared table, with its roomiest point there."""
        self._box_pieces()
        body = self._boxed[self._rng.integers(len(self._boxed))][0]
        body.turn, body.level = cmath.rect(1, self._rng.uniform(0, math.tau)), 0
        body.position = at - body.turn * complex(
            *shapely.maximum_inscribed_circle(shapely.buffer(body.shape, 0), 0.1).coords[0]
        )
        self._table.bodies.append(body)
        return body

    def _box_pieces(self) -> None:
        bodies = [*self._table.bodies, *([self._head.held] if self._head.held else [])]
        self._boxed = self._boxed or [(body, body.position, body.turn, body.level) for body in bodies]
        self._table.bodies.clear()
        self._head.held = None

    def _unbox_pieces(self) -> None:
        self._box_pieces()
        for body, position, turn, level in self._boxed:
            body.position, body.turn, body.level = position, turn, level
            self._table.bodies.append(body)
        self._boxed = []
        self._table.prints[:] = self._fiducials

    def _nudge(self) -> tuple[float, float, float] | None:
        """One jog that does it all, then done."""
        self._jogged = not self._jogged
        if not self._jogged:
            return None
        way = min((sticker.position - self._head.cup for sticker in self._fiducials), key=abs)
        x, y, z = self._rng.normal(0, (_EYE_MM, _EYE_MM, _PAPER_MM))
        return way.real + x, way.imag + y, self._head.contact_z_mm() - self._head.pose.z_mm + z


def _off(rng: np.random.Generator, most_mm: float) -> complex:
    return cmath.rect(most_mm * math.sqrt(rng.random()), rng.uniform(0, math.tau))
