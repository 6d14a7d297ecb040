"""Where a piece must go to meet neighbours that are already on the table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jigcell.geometry import Pose, icp
from jigcell.geometry.curves import Curve, Points, as_curve, resample_curve, side_normals, unit
from jigcell.matching.registration import SAMPLE_INDICES, Float32Array
from jigcell.matching.sides import SAMPLES, Floats
from jigcell.vision.corners import tab_score

# These are assumed, and checked by tests/matching/test_fit.py.
_ROUNDS, _UNWHITENED_ROUNDS = 6, 2
_DAMPING = 0.04  # Stops a nearly straight side from sliding freely.


@dataclass(frozen=True)
class Fit:
    pose: Pose
    rms: float
    """The RMS of the gaps that are left along the joins."""


def fit_against(
    piece_sides: Sequence[Points],
    neighbour_sides: Sequence[Points],
    bias: float = 0.0,
    whitener: Float32Array | None = None,
) -> Fit:
    """The rigid motion that lays each of a piece's sides on the neighbour's side given with it, by point-to-line ICP.

    Each side runs the way that its own piece's outline does. With the `whitener` of the pieces' `Matches`, the fit
    discounts the smooth errors that their outlines are known to have.
    """
    mine = np.array([_without_bias(side, bias) for side in piece_sides])
    theirs = np.array([_without_bias(side, bias) for side in neighbour_sides])
    centre = theirs.mean()
    theirs -= centre
    turn = complex(np.exp(1j * np.angle(np.vdot(mine - mine.mean(), theirs[:, ::-1]))))
    pose = Pose(complex(-turn * mine.mean()), turn)
    tab_is_mine = (tab_score(mine) > tab_score(theirs))[:, None]
    damping = _DAMPING * np.array([1, 1, np.abs(theirs).mean() ** 2])
    for round_ in range(_ROUNDS):
        moved = pose(mine)
        at, normals, gaps = _gaps(np.where(tab_is_mine, moved, theirs), np.where(tab_is_mine, theirs, moved))
        columns, errors = icp.jacobian(at, np.where(tab_is_mine, normals, -normals))[..., :3], gaps
        if whitener is not None and round_ >= _UNWHITENED_ROUNDS:
            columns, errors = whitener @ columns, gaps @ whitener
        pose = icp.step(pose, columns.reshape(-1, 3), errors.ravel(), damping, pivot=-pose.position / pose.turn).pose
    return Fit(pose.moved(complex(centre)), float(np.sqrt(np.mean(gaps**2))))


def _without_bias(side: Points, bias: float) -> Curve:
    """The side moved inwards by `bias`, the amount by which outlines are traced outside the cut."""
    curve = resample_curve(as_curve(side), SAMPLES)
    return resample_curve(curve - bias * side_normals(curve), SAMPLES)


def _gaps(tabs: Curve, blanks: Curve) -> tuple[Curve, Curve, Floats]:
    """At the tabs' `SAMPLE_INDICES`: the point, the mean normal, and the gap to the blank's nearest point."""
    at, normals = tabs[:, SAMPLE_INDICES], side_normals(tabs)[:, SAMPLE_INDICES]
    nearest = np.abs(blanks[:, None] - at[..., None]).argmin(axis=2)
    normals = unit(normals - np.take_along_axis(side_normals(blanks), nearest, axis=1))
    return at, normals, ((np.take_along_axis(blanks, nearest, axis=1) - at) * normals.conj()).real
