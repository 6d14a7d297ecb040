"""A puzzle in which two pieces have the same shape."""

import cmath
import math

import numpy as np

from jigcell.geometry.curves import as_curve
from jigcell.sim.cut import cut_puzzle
from tests.scenes import Scene

ROWS, COLS, PIECE_PX = 3, 5, 110
TWINS = (0, 1), (0, 3)


def puzzle_with_twins():
    """Two edge pieces have the same shape, so that only a person can tell them apart."""
    sides = {}
    for piece in cut_puzzle(ROWS, COLS, np.random.default_rng(4), 25.0).pieces:
        ring = np.roll(as_curve(piece.outline_mm), -piece.corners[0])
        ends = [*((np.array(piece.corners) - piece.corners[0]) % len(ring)), len(ring)]
        for way, step in enumerate((1, 1j, -1, -1j)):
            side = np.append(ring, ring[0])[ends[way] : ends[way + 1] + 1]
            sides[piece.row, piece.col, way] = step * (side - side[0]) / (side[-1] - side[0])
    (row, col), (_, other) = TWINS
    for down, right, way in [(0, 0, 1), (0, 0, 2), (0, 0, 3), (0, -1, 1), (0, 1, 3), (1, 0, 0)]:
        sides[row + down, other + right, way] = sides[row + down, col + right, way]
    places, rng = list(np.ndindex(ROWS, COLS)), np.random.default_rng(1)
    starts = list(enumerate((0, 1, 1 + 1j, 1j)))
    homes = [PIECE_PX * np.concatenate([start + sides[*place, way][:-1] for way, start in starts]) for place in places]
    truth, rings = [], []
    for place, home, slot in zip(places, homes, rng.permutation(len(homes)), strict=True):
        centre, turn_deg = (2 * complex(slot % COLS, slot // COLS) + 1.2 + 1.2j) * PIECE_PX, rng.uniform(0, 360)
        rings.append((home - home.mean()) * cmath.rect(1, math.radians(-turn_deg)) + centre)
        truth.append({"x": centre.real, "y": centre.imag, "row": place[0], "col": place[1], "rotation_deg": turn_deg})
    return Scene(rings, homes, (round(2.1 * COLS * PIECE_PX), round(2.15 * ROWS * PIECE_PX))).photo(), truth
