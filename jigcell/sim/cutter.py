"""Cuts new puzzles the way a steel-rule die does: wavy ribbons, with a few knob shapes used over and over."""

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from jigcell.sim.curves import resample
from jigcell.sim.cut import Cut, CutPiece

POINTS_A_SIDE = 72
KNOB_FAMILIES = 4
"""A die maker bends every knob round one of a few formers, which is why sides look alike."""

# Neck width, head width, neck height, head height, lean, place along the side, shoulder dip; in pitches.
_KNOB = np.array([0.165, 0.295, 0.075, 0.29, 0.0, 0.0, 0.02])
_BETWEEN_FAMILIES = np.array([0.012, 0.018, 0.008, 0.014, 0.012, 0.025, 0.012])
_WITHIN_FAMILY = np.array([0.005, 0.007, 0.005, 0.007, 0.008, 0.018, 0.008])
_CORNER_JITTER = 0.022
_RIBBON_SLOPE = 0.05


def cut_puzzle(rows: int, cols: int, rng: np.random.Generator, pitch_mm: float = 25.0) -> Cut:
    """A new puzzle whose pieces are about `pitch_mm` from corner to corner."""
    aspect = rng.uniform(1.0, 1.08)
    grid = np.arange(cols + 1) * aspect + 1j * np.arange(rows + 1)[:, None] / aspect
    grid[:, 1:-1] += _CORNER_JITTER * _bounded(rng, rows + 1, cols - 1)
    grid[1:-1] += 1j * _CORNER_JITTER * _bounded(rng, rows - 1, cols + 1)
    families = _KNOB + _BETWEEN_FAMILIES * _bounded(rng, KNOB_FAMILIES, len(_KNOB))
    across = [_ribbon(grid[r], r, r in (0, rows), families, rng) for r in range(rows + 1)]
    down = [_ribbon(grid[:, c], c, c in (0, cols), families, rng) for c in range(cols + 1)]
    step = POINTS_A_SIDE - 1
    pieces = []
    for row, col in np.ndindex(rows, cols):
        sides = across[row][col], down[col + 1][row], across[row + 1][col][::-1], down[col][row][::-1]
        outline = pitch_mm * np.concatenate([side[:-1] for side in sides])
        pieces.append(CutPiece(row, col, np.column_stack([outline.real, outline.imag]), (0, step, 2 * step, 3 * step)))
    return Cut(rows, cols, tuple(pieces))


def _bounded(rng: np.random.Generator, *shape: int) -> NDArray[np.float64]:
    return np.clip(rng.normal(size=shape), -2, 2)


def _ribbon(
    corners: NDArray[np.complex128], index: int, border: bool, families: NDArray[np.float64], rng: np.random.Generator
) -> list[NDArray[np.complex128]]:
    """The sides along one blade. It runs smoothly through each corner."""
    slopes = _RIBBON_SLOPE * _bounded(rng, len(corners))
    sides = []
    for k, (start, chord) in enumerate(zip(corners, np.diff(corners), strict=False)):
        if border:
            sides.append(start + chord * np.linspace(0, 1, POINTS_A_SIDE))
            continue
        # Knobs mostly alternate, which makes the classic piece with two opposite tabs the commonest.
        way = (-1) ** (k + index + (abs(chord.real) > abs(chord.imag)) + (rng.random() < 0.2))
        knob = families[rng.integers(len(families))] + _WITHIN_FAMILY * _bounded(rng, len(_KNOB))
        curve = _side(abs(chord), knob, way * slopes[k], way * slopes[k + 1])
        sides.append(start + chord / abs(chord) * (curve if way > 0 else curve.conj()))
    return sides


def _side(length: float, knob: NDArray[np.float64], first_slope: float, last_slope: float) -> NDArray[np.complex128]:
    """A side from 0 to `length` along the real axis, with its knob towards +i."""
    neck, head, neck_height, height, lean, place, dip = knob
    half = np.array(
        [
            neck / 2 + 0.10 + 0j,
            neck / 2 + 0.025 + 0.3j * neck_height,
            neck / 2 + 1.05j * neck_height,
            head / 2 + 0.66j * height,
            0.33 * head + 0.92j * height,
        ]
    )
    shape = np.concatenate([-half.conj(), [1j * height], half[::-1]])
    shape += length / 2 + place + lean * shape.imag / height - 1j * dip
    knots = np.concatenate([[0, 0.1 + 0.1j * first_slope], shape, [length - 0.1 - 0.1j * last_slope, length]])
    along = np.concatenate([[0], np.cumsum(np.abs(np.diff(knots)))])
    dense = CubicSpline(along, knots, bc_type="natural")(np.linspace(0, along[-1], 400))
    side = resample(dense.astype(np.complex128), POINTS_A_SIDE)
    side[0], side[-1] = 0, length
    return side
