"""Where a piece must go to meet neighbours that are already on the table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, Points, as_curve, resample_curve, side_normals, unit
from jigcell.matching.registration import STATIONS, Singles
from jigcell.matching.sides import SAMPLES, Floats
from jigcell.vision.corners import tab_score

_ROUNDS = 6


@dataclass(frozen=True)
class Fit:
    pose: Pose
    rms: float
    """Of the gaps that are left along the joins."""


def fit_against(
    piece_sides: Sequence[Points], neighbour_sides: Sequence[Points], bias: float = 0.0, whitener: Singles | None = None
) -> Fit:
    """The rigid motion that lays each of a piece's sides on the neighbour's side given with it, point to line.

    Each side runs the way that its own piece's outline does. With the `whitener` of the pieces' `Matches`, the fit
    discounts the smooth errors that their outlines are known to have.
    """
    mine = np.array([_as_cut(side, bias) for side in piece_sides])
    theirs = np.array([_as_cut(side, bias) for side in neighbour_sides])
    centre = theirs.mean()
    theirs -= centre
    turn = np.exp(1j * np.angle(np.vdot(mine - mine.mean(), theirs[:, ::-1])))
    shift = -turn * mine.mean()
    tab_is_mine = (tab_score(mine) > tab_score(theirs))[:, None]
    size = float(np.abs(theirs).mean())
    for round_ in range(_ROUNDS):
        moved = turn * mine + shift
        at, normals, gaps = _gaps(np.where(tab_is_mine, moved, theirs), np.where(tab_is_mine, theirs, moved))
        normals = np.where(tab_is_mine, -normals, normals)
        moves = np.stack([normals.real, normals.imag, (at.conj() * normals).imag / size], axis=-1)
        errors = gaps
        if whitener is not None and round_ >= 2:
            moves, errors = whitener @ moves, gaps @ whitener
        # Damped, because a side that is nearly straight can slide freely.
        moves = np.vstack([moves.reshape(-1, 3), 0.2 * np.eye(3)])
        x, y, angle = np.linalg.lstsq(moves, -np.append(errors, np.zeros(3)))[0]
        nudge = np.exp(1j * angle / size)
        turn, shift = turn * nudge, shift * nudge + x + 1j * y
    return Fit(Pose(complex(shift + centre), complex(turn)), float(np.sqrt(np.mean(gaps**2))))


def _as_cut(side: Points, bias: float) -> Curve:
    curve = resample_curve(as_curve(side), SAMPLES)
    return resample_curve(curve - bias * side_normals(curve), SAMPLES)


def _gaps(tabs: Curve, blanks: Curve) -> tuple[Curve, Curve, Floats]:
    """At each station of the tabs: the point, the normal, and the gap to the blank."""
    at, normals = tabs[:, STATIONS], side_normals(tabs)[:, STATIONS]
    nearest = np.abs(blanks[:, None] - at[..., None]).argmin(axis=2)
    normals = unit(normals - np.take_along_axis(side_normals(blanks), nearest, axis=1))
    return at, normals, ((np.take_along_axis(blanks, nearest, axis=1) - at) * normals.conj()).real
