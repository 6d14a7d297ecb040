"""The person with the box, who spreads random handfuls of pieces wherever there is room."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from jigcell.config.table import Area
from jigcell.geometry.curves import Curve, as_points
from jigcell.sim.body import Body
from jigcell.sim.scenario import slide_until_touching
from jigcell.sim.table import Table

_STREAM = 103
# All assumed.
_HANDFUL = (8, 25)
_GAP_MM = (2.0, 6.0)  # Between the circles round two pieces.
_GRID_MM = 1.5  # Of the places that are considered.
TOUCHING_SHARE = 0.02  # So many of the pieces are left touching another.


@dataclass
class Owner:
    table: Table
    box: list[Body]
    seed: int
    touching_share: float = TOUCHING_SHARE
    loads: int = 0
    last_load_s: float = 0.0

    def spread(self, regions: Sequence[Sequence[Area]], most: int, now_s: float) -> int:
        """Fill each region in turn, with no more than so many pieces in all. Returns how many were laid out."""
        rng, laid = np.random.default_rng([self.seed, _STREAM, self.loads]), list[Body]()
        rng.shuffle(self.box)
        for areas in regions:
            laid += self._fill(areas, most - len(laid), rng)
        for index in rng.permutation(len(laid))[: round(self.touching_share * len(laid))] if len(laid) > 1 else ():
            body = laid[index]
            other = min(
                (each for each in laid if each is not body), key=lambda each: abs(each.position - body.position)
            )
            slide_until_touching(body, other.position, [each for each in self.table.bodies if each is not body])
        if laid:
            self.loads, self.last_load_s = self.loads + 1, now_s
        return len(laid)

    def _fill(self, areas: Sequence[Area], most: int, rng: np.random.Generator) -> list[Body]:
        """A handful begins anywhere beside the last, and each piece goes as near to its middle as it can."""
        region = shapely.union_all([shapely.box(*area.bounds) for area in areas])
        left, bottom, right, top = region.bounds
        places: Curve = (np.arange(left, right, _GRID_MM) + 1j * np.arange(bottom, top, _GRID_MM)[:, None]).ravel()
        places = places[shapely.contains_xy(region, places.real, places.imag)]
        room_mm = np.asarray(shapely.distance(region.boundary, shapely.points(as_points(places)))) + _GAP_MM[0]
        for body in self.table.bodies:
            room_mm = np.minimum(room_mm, np.abs(places - body.position) - body.radius_mm)
        laid, middle, in_hand = list[Body](), complex(left, bottom), 0
        while self.box and len(laid) < most:
            body = self.box[-1]
            open_ = room_mm > body.radius_mm / 2
            places, room_mm = places[open_], room_mm[open_]
            free = places[room_mm > body.radius_mm + rng.uniform(*_GAP_MM)]
            if not len(free) and not len(free := places[room_mm > body.radius_mm + _GAP_MM[0]]):
                break
            spot = complex(free[np.abs(free - middle).argmin()])
            if not in_hand:
                middle, in_hand = spot, int(rng.integers(*_HANDFUL))
            body.position, body.turn, in_hand = spot, cmath.rect(1, rng.uniform(0, math.tau)), in_hand - 1
            room_mm = np.minimum(room_mm, np.abs(places - spot) - body.radius_mm)
            laid.append(self.box.pop())
            self.table.bodies.append(body)
        return laid
