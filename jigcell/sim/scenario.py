"""A box that was not laid out with care."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from jigcell.config import InputError
from jigcell.sim.body import Body
from jigcell.sim.curves import as_points


@dataclass(frozen=True)
class Scenario:
    touching: int = 0
    """Pairs."""
    face_down: int = 0
    missing: int = 0
    touching_share: float = 0.0
    """More pairs, for each piece."""

    def apply(self, bodies: Sequence[Body], rng: np.random.Generator) -> list[Body]:
        """Change pieces that have just been scattered. Returns those that are on the table."""
        touching = self.touching + round(self.touching_share * len(bodies))
        if 2 * touching + self.face_down + self.missing >= len(bodies):
            raise InputError(f"There are only {len(bodies)} pieces. Ask for fewer touching, face down or missing.")
        spare = [bodies[index] for index in rng.permutation(len(bodies))]
        missing = [spare.pop() for _ in range(self.missing)]
        for body in (spare.pop() for _ in range(self.face_down)):
            body.cut, body.seen, body.corners = body.cut.conj()[::-1], body.seen.conj()[::-1], body.corners.conj()
        for body in (spare.pop() for _ in range(touching)):
            other = min(spare, key=lambda other: abs(other.position - body.position))
            spare.remove(other)
            _slide(body, other.position, [each for each in bodies if each is not body and each not in missing])
        return [body for body in bodies if body not in missing]


def _slide(body: Body, towards: complex, others: Sequence[Body]) -> None:
    """Push a piece until it meets another."""
    way = (towards - body.position) / abs(towards - body.position)
    reach_mm = abs(towards - body.position) + body.radius_mm
    near = [other for other in others if abs(other.position - body.position) < reach_mm + other.radius_mm]
    rings = [shapely.LinearRing(as_points(other.on_table(other.cut))) for other in near]
    for _ in range(200):
        gap_mm = float(shapely.distance(shapely.LinearRing(as_points(body.on_table(body.cut))), rings).min())
        if gap_mm < 0.005:
            return
        body.position += way * gap_mm
