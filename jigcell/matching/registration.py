"""Registers sides by point-to-line ICP: pairs in float32 batches to measure their seams, or one piece to place it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry import Pose, icp
from jigcell.geometry.curves import Curve, Points, as_curve, resample_curve, side_normals, unit
from jigcell.matching.colour import COLOUR_CUES, colour_cues
from jigcell.matching.mate_search import SLIDES, windows
from jigcell.matching.parallel import in_blocks
from jigcell.matching.sides import SAMPLES, Floats, Ids, Sides, turned
from jigcell.vision.piece import tab_score
from jigcell.vision.raster import Float32Array

# These are assumed, and checked by benchmarks/solving.py and benchmarks/photos.py.
SAMPLE_INDICES = np.arange(4, SAMPLES - 4, 3)
"""The samples of the first side at which a seam is measured. Those near the corners are unreliable."""
_ROUNDS = 3
_BLOCK_PAIRS = 2048  # Pairs registered at once by one thread.
_DAMPING = np.array([0.02, 0.02, 1e-20, 1e-20, 1e-20])  # Stops a nearly straight side from sliding freely.
_USUAL_VARIANCE = 3.0  # The sum of two inverse reliabilities, up to which a gap counts in full.
_SEAM_END_SHARE = 0.3  # What an overhang counts for where a side ends at a closed seam, which is hard to see.
_BUILT_STIFFNESS = 10.0  # Of a join within a built section, relative to a measured one.

NO_WHITENING = np.eye(len(SAMPLE_INDICES), dtype=np.float32)
"""The whitening matrix for errors that are independent: the identity."""

# For `fit_against`. These are assumed, and checked by tests/matching/test_fit.py.
_FIT_ROUNDS, _FIT_UNWHITENED_ROUNDS = 7, 3
_FIT_INLIER_SDS = 2.0  # A larger gap counts for less.
_FIT_DAMPING = 0.04  # Stops a nearly straight side from sliding freely.


@dataclass(frozen=True, eq=False)
class Seams:
    """One row for each pair of sides."""

    turn: NDArray[np.complex64]
    shift: NDArray[np.complex64]
    """z -> turn * z + shift lays the second side on the first, each about its own centre."""
    gaps: Float32Array
    """(pairs, samples): the gap after the whitened (maximum likelihood) rigid fit. An overlap is negative."""
    rms: Float32Array
    """The RMS gap after the unwhitened rigid fit, which minimises it."""
    mean_xor_width: Float32Array
    """The area of those gaps and overlaps together, for each unit of the seam's length, by `weights`."""
    residual_rms: Float32Array
    """The RMS gap when an even gap and a difference in scale are fitted too."""
    even_gap: Float32Array
    log_scale: Float32Array
    """By how much the second side would have to grow."""
    overhangs: Float32Array
    """(pairs, 2): how far the second side's corners reach past the first's."""
    weights: Float32Array
    """(pairs, samples): what each gap counts for. It is below 1 where either outline is unreliable."""
    colour: Float32Array
    """(pairs, COLOUR_CUES), which are 0 for blank pieces."""
    settled: NDArray[np.int8]
    """1 for a join within a built section, -1 for a pair that `Sides.ruled_out`, and 0 if the measures decide."""

    def __getitem__(self, rows: Ids | slice) -> "Seams":
        return Seams(*(getattr(self, field.name)[rows] for field in fields(self)))


def measure_seams(sides: Sides, a: Ids, b: Ids, whitener: Float32Array) -> Seams:
    """Register each side in `b` on its side in `a`. Quickest when the pairs are sorted by `a`."""
    return concatenate_seams(
        in_blocks(lambda block: _measure(sides, a[block], b[block], whitener), len(a), _BLOCK_PAIRS)
    )


def join_motions(sides: Sides, a: Ids, b: Ids, whitener: Float32Array) -> tuple[Curve, Curve, Floats]:
    """The turn and shift that lay each side b on its side a, and the join's information matrix for x, y and turn."""
    seams = measure_seams(sides, a, b, whitener)
    jacobians = icp.jacobian(sides.points[a][:, SAMPLE_INDICES], sides.normals[a][:, SAMPLE_INDICES])
    whitened = whitener @ jacobians[..., :3].astype(np.float64)
    information = np.asarray(whitened.transpose(0, 2, 1) @ whitened, np.float64)
    turn, shift = seams.turn.astype(np.complex128), seams.shift.astype(np.complex128)
    # A made-up seam is one straight line on both cells. ICP would let it slide.
    built, chords = seams.settled > 0, sides.points[:, -1] - sides.points[:, 0]
    turn[built], shift[built] = unit(-(chords[a[built]] / chords[b[built]]).astype(np.complex128)), 0
    stiffness = _BUILT_STIFFNESS * (information[built, 0, 0] + information[built, 1, 1])
    information[built] = stiffness[:, None, None] * np.diag([1, 1, np.mean(np.abs(chords) ** 2)])
    return turn, shift, information


def concatenate_seams(parts: list[Seams]) -> Seams:
    return Seams(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Seams)))


def _measure(sides: Sides, a: Ids, b: Ids, whitener: Float32Array) -> Seams:
    # The Jacobian depends only on the first side, so it is inverted once for all of that side's pairs.
    firsts, row = np.unique(a, return_inverse=True)
    u, normals = sides.points[firsts][:, SAMPLE_INDICES], sides.normals[firsts][:, SAMPLE_INDICES]
    jacobians = icp.jacobian(u, normals)
    solve_all, solve_rigid = _inverses(jacobians)[row], _inverses(jacobians[..., :3])[row]
    solve_white = (_inverses(whitener @ jacobians[..., :3]) @ whitener)[row]
    u, normals, jacobians = u[row], normals[row], jacobians[row]
    turn, shift, at = _initial_motion(sides, a, b)
    step = (sides.lengths[b] / (SAMPLES - 1)).astype(np.float32)[:, None]
    for round_ in range(_ROUNDS):
        index = b[:, None] * SAMPLES + np.rint(at).astype(np.intp)
        apart = sides.points.take(index) * turn + shift - u
        # Symmetric ICP: along the mean of both normals, two points on one arc have no gap however far they slide.
        offset = apart * (normals - sides.normals.take(index) * turn).conj()
        gaps = 0.5 * offset.real
        rigid = np.einsum("pks,ps->pk", solve_white if round_ else solve_rigid, gaps)
        turn_step, shift_step = np.exp(-1j * rigid[:, 2:]), rigid[:, :1] + 1j * rigid[:, 1:2]
        turn, shift = turn * turn_step, shift * turn_step - shift_step
        if round_ < _ROUNDS - 1:
            # Each correspondence slides along side b by its tangential offset, in place of a nearest-point search.
            slid = 0.5 * offset.imag + (((turn_step - 1) * u - shift_step) * normals.conj()).imag
            at = np.clip(np.rint(at) + slid / step, 0, SAMPLES - 1)
    gaps -= np.einsum("psk,pk->ps", jacobians[..., :3], rigid)
    unknowns = np.einsum("pks,ps->pk", solve_all, gaps)
    ends = sides.ends[b, ::-1] * turn + shift - sides.ends[a]
    overhangs = (ends * normals[:, [0, -1]].conj()).imag * np.array([-1, 1], np.float32)
    at_seams = [sides.made_up[turned(a, step)] | sides.made_up[turned(b, -step)] for step in (-1, 1)]
    overhangs[np.column_stack(at_seams)] *= _SEAM_END_SHARE
    residual_rms = _rms(gaps - np.einsum("psk,pk->ps", jacobians, unknowns))
    weights, colour = _gap_weights(sides, a, index), _colour_cues(sides, a, index)
    unwhitened = gaps - np.einsum("psk,pk->ps", jacobians[..., :3], np.einsum("pks,ps->pk", solve_rigid, gaps))
    sizes = _rms(unwhitened), np.abs(weights * unwhitened).mean(axis=1), residual_rms
    settled = sides.built_together(a, b).astype(np.int8) - sides.ruled_out(a, b)
    fitted = unknowns[:, 3], -unknowns[:, 4]
    return Seams(turn[:, 0], shift[:, 0], gaps, *sizes, *fitted, overhangs, weights, colour, settled)


def _rms(rows: Float32Array) -> Float32Array:
    return np.asarray(np.sqrt(np.einsum("ps,ps->p", rows, rows) / rows.shape[1]))


def _inverses(jacobians: icp.Reals) -> Float32Array:
    return np.asarray(icp.pseudo_inverse(jacobians, _DAMPING[: jacobians.shape[-1]], relative_damping=1e-4)[0])


def _initial_motion(sides: Sides, a: Ids, b: Ids) -> tuple[NDArray[np.complex64], NDArray[np.complex64], Float32Array]:
    """The Schwartz-Sharir motion at the best slide, and the samples of b that it brings to `SAMPLE_INDICES`."""
    u = windows(sides, a).conj()
    slid = [windows(sides, b, slide, backwards=True) for slide in SLIDES]
    products = np.stack([(u * v).sum(axis=1) for v in slid])
    best = np.argmin(np.stack([(np.abs(v) ** 2).sum(axis=1) for v in slid]) - 2 * np.abs(products), axis=0)
    turn = np.exp(-1j * np.angle(products[best, np.arange(len(a))]))[:, None]
    at = SAMPLES - 1 - SAMPLE_INDICES - np.array(SLIDES)[best, None]
    shift = (sides.points[a[:, None], SAMPLE_INDICES] - sides.points[b[:, None], at] * turn).mean(axis=1, keepdims=True)
    return turn, shift, at.astype(np.float32)


def _colour_cues(sides: Sides, a: Ids, index: Ids) -> Float32Array:
    if sides.print_features is None:
        return np.zeros((len(a), len(COLOUR_CUES)), np.float32)
    samples = sides.print_features.reshape(len(sides) * SAMPLES, -1)
    return colour_cues(samples.take(a[:, None] * SAMPLES + SAMPLE_INDICES, 0), samples.take(index, 0))


def _gap_weights(sides: Sides, a: Ids, index: Ids) -> Float32Array:
    if sides.reliability is None:
        return np.ones((len(a), 1), np.float32)
    variances = 1 / sides.reliability.take(a[:, None] * SAMPLES + SAMPLE_INDICES) + 1 / sides.reliability.take(index)
    weights = np.minimum(np.sqrt(_USUAL_VARIANCE / variances), 1)
    # Only half of the allowance is kept overall, or a guessed side would match everything.
    return np.asarray(weights / np.sqrt(weights.mean(axis=1, keepdims=True)), np.float32)


@dataclass(frozen=True)
class Fit:
    """Where a piece must go to meet neighbours that are already on the table."""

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
    damping = _FIT_DAMPING * np.array([1, 1, np.abs(theirs).mean() ** 2])
    independent = np.eye(len(SAMPLE_INDICES))
    smooth = independent if whitener is None else np.linalg.inv(whitener.T.astype(float) @ whitener)
    for round_ in range(_FIT_ROUNDS):
        moved = pose(mine)
        at, normals, gaps = _gaps(np.where(tab_is_mine, moved, theirs), np.where(tab_is_mine, theirs, moved))
        columns = icp.jacobian(at, np.where(tab_is_mine, normals, -normals))[..., :3]
        covariance = smooth if round_ >= _FIT_UNWHITENED_ROUNDS else independent
        if round_:
            covariance = covariance + _outlier_variances(gaps)[..., None] * independent
        rows = np.linalg.solve(np.linalg.cholesky(covariance), np.dstack([columns, gaps])).reshape(-1, 4)
        pose = icp.step(pose, rows[:, :3], rows[:, 3], damping, pivot=-pose.position / pose.turn).pose
    return Fit(pose.moved(complex(centre)), float(np.sqrt(np.mean(gaps**2))))


def _outlier_variances(gaps: Floats) -> Floats:
    """What to add to each gap's variance, relative to a usual one's, so that a nick in an outline does not pull."""
    sd = max(1.48 * float(np.median(np.abs(gaps))), 1e-9)
    return np.maximum((gaps / (_FIT_INLIER_SDS * sd)) ** 2 - 1, 0) ** 2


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
