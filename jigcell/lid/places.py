"""The probability of each slot and turn for each piece, from comparing its face with every slot of the lid."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from jigcell.geometry.curves import Curve, Points, as_points
from jigcell.lid.faces import CORNER_DIRECTIONS, Faces, centred, energy, square_grid
from jigcell.lid.lighting import relit
from jigcell.lid.registration import Registration
from jigcell.matching.sides import Floats, Ids
from jigcell.vision.raster import Float32Array, sample

# Lengths are in piece sizes. Chosen by trial on the development seeds of benchmarks/lid.py.
_STEP, _BLUR, _REACH = 0.11, 0.06, 0.68
_PX_PER_SLOT = 16
_SHIFTS = np.array([shift for shift in square_grid(0.07, 0.175).ravel() if abs(shift) < 0.18])
"""A piece is tried this far from its slot's centre, because cuts are not exact grids."""
_PATTERN_FREEDOM, _COLOUR_FREEDOM = 14.0, 4.0
"""Degrees of freedom: of the residual between two patterns, and of the Student's t of a mean colour's error."""
_OFF_LID_NATS = 7.0
"""A piece that fits no slot within this many nats of a typical true fit is probably not on the lid."""
_RIVAL_RANK, _RIVAL_NATS = 3, 4.5
"""It is on the lid all the same if its best slot beats its third best by this much, as happens under glare."""
_PLAIN_TEMPERING, _PLAIN_VARIANCE = 0.6, 12.0
"""A face with less variance has up to this share of its nats taken off, since light then decides its fit."""
_AMBIGUOUS_DISCOUNT = 0.3
"""A piece with no clear place has this share of its probability taken off the lid, so that it forbids no join."""
_EMPTY_SLOT = 0.02
"""The odds that a slot which resembles a piece has none of the pieces in it."""
_WRONG_BORDER_NATS = 5.0
_MIN_BORDER_VOTES = 2
_BALANCING_ROUNDS = 40
_SURE = 0.8
_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Places:
    slots: Curve
    """col + i * row"""
    probability: Float32Array
    """(4 * piece + its top side, slot). What a piece's sum lacks of 1 is the probability that it is not on the lid."""


def locate(lid: Float32Array, faces: Faces, grid: Registration, flat: NDArray[np.bool_]) -> Places:
    """`flat` says, for each side's id, whether it is flat."""
    points = square_grid(_STEP, _REACH).ravel()
    points = points[np.abs(points) < _REACH]
    colours, weights = faces.sampled((points * 1j ** np.arange(4)[:, None]).ravel(), _BLUR)
    templates = _Templates(colours.reshape(-1, len(points), 3), weights.reshape(-1, len(points)))
    upright = np.take_along_axis(faces.corners[grid.piece], (grid.top[:, None] + np.arange(4)) % 4, axis=1)
    width, height = (np.abs(upright @ axis).mean() / 2 for axis in (CORNER_DIRECTIONS.real, CORNER_DIRECTIONS.imag))
    slots = _slots_in_view(lid, grid, len(faces))
    view = _RectifiedLid(lid, grid, slots, points, complex(width, height))
    tops, at = 4 * grid.piece + grid.top, np.abs(grid.slot[:, None] - slots).argmin(axis=1)
    # The first round learns the light from detailed pieces only. The second adds plain ones, such as sky.
    for shifts in (_SHIFTS[np.abs(_SHIFTS) < 0.1], _SHIFTS):
        lit = view.relit(templates, tops, slots[at])
        nats = _log_likelihoods(templates, view, lit, slots, shifts, tops, at)
        probability = _balanced(nats, _border_nats(slots, tops, slots[at], flat))
        sure_tops, sure_at = np.nonzero(probability > _SURE)
        if len(sure_tops) < len(grid.piece) / 2:
            break
        tops, at = sure_tops, sure_at
    return Places(slots, probability)


class _Templates:
    """The samples of every face in every turn, indexed by the id of the side on top."""

    def __init__(self, colours: Float32Array, weights: Float32Array) -> None:
        self.colours = colours
        self.weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-6)
        self.pattern, self.mean = centred(colours, self.weights)
        self.variance = energy(self.pattern, self.weights)
        self.unseen = weights.sum(axis=1) == 0


def _slots_in_view(lid: Float32Array, grid: Registration, piece_count: int) -> Curve:
    """The slots whose centres are in the photo, up to a number that leaves room for any puzzle of these pieces."""
    reach = round(2 * np.sqrt(piece_count)) + 1
    near = square_grid(1, reach + 0.5).ravel()
    slots = np.round(grid.slot.mean()) + near[np.argsort(np.abs(near), kind="stable")]
    pixels = grid.on_lid(slots)
    inside = (pixels.real > 0) & (pixels.real < lid.shape[1]) & (pixels.imag > 0) & (pixels.imag < lid.shape[0])
    return np.union1d(slots[inside][: 3 * piece_count], grid.slot)


class _RectifiedLid:
    """The lid as seen from straight above, with the grid upright."""

    def __init__(self, lid: Float32Array, grid: Registration, slots: Curve, points: Curve, pitch: complex) -> None:
        self._points, self._pitch = points, pitch
        self._origin = complex(slots.real.min() - 2, slots.imag.min() - 2)
        cols, rows = (np.arange(0, np.ptp(axis) + 4, 1 / _PX_PER_SLOT) for axis in (slots.real, slots.imag))
        self._where = self._origin + cols + 1j * rows[:, None]
        centre = np.array([grid.slot.mean()])
        piece_px = float(np.abs(grid.on_lid(centre + 1) - grid.on_lid(centre))[0]) / pitch.real
        self.image = sample(cv2.GaussianBlur(lid, (0, 0), _BLUR * piece_px), as_points(grid.on_lid(self._where)))

    def pixels(self, slots: Curve, shift: complex | Curve) -> Points:
        """Where the samples of a template lie, if it is at that shift from each slot."""
        offsets = self._points + np.reshape(shift, (-1, 1))
        in_slots = offsets.real / self._pitch.real + 1j * offsets.imag / self._pitch.imag
        return as_points((slots[:, None] - self._origin + in_slots) * _PX_PER_SLOT)

    def relit(self, templates: _Templates, tops: Ids, slots: Curve) -> Float32Array:
        """The picture in the pieces' light, given pieces that are known to lie in these slots."""
        weights, pattern = templates.weights[tops], templates.pattern[tops]
        correlations = []
        for shift in _SHIFTS:
            seen = centred(sample(self.image, self.pixels(slots, shift)), weights)[0]
            correlations.append(np.einsum("npc,npc,np->n", seen, pattern, weights) / np.sqrt(energy(seen, weights) + 1))
        pixels = self.pixels(slots, _SHIFTS[np.argmax(correlations, axis=0)])
        return relit(self.image, self._where, sample(self.image, pixels), templates.colours[tops], weights, slots)


def _log_likelihoods(
    templates: _Templates, view: _RectifiedLid, lit: Float32Array, slots: Curve, shifts: Curve, tops: Ids, at: Ids
) -> Float32Array:
    """For each template and slot, in nats above a typical true fit. The fits (`tops`, `at`) show what is typical."""
    residual = np.full((len(templates.mean), len(slots)), np.inf, np.float32)
    weighted = (-2 * templates.pattern * templates.weights[..., None]).reshape(len(residual), -1)
    both = np.hstack([weighted, templates.weights])
    for shift in shifts:
        seen = sample(lit, view.pixels(slots, shift))
        seen -= seen.mean(axis=1, keepdims=True)
        terms = np.hstack([seen.reshape(len(slots), -1), (seen**2).sum(axis=2)]).T
        channels = np.ascontiguousarray(seen.transpose(2, 1, 0))
        for start in range(0, len(residual), _BLOCK):
            block = slice(start, start + _BLOCK)
            squares = both[block] @ terms
            for channel in channels:
                squares -= np.square(templates.weights[block] @ channel)
            np.minimum(residual[block], squares, out=residual[block])
    residual += templates.variance[:, None]
    expected = _expected_residual(templates.variance, tops, residual[tops, at])
    nats = -_PATTERN_FREEDOM / 2 * np.log((residual.clip(0) / expected[:, None] + 0.3) / 1.3)

    seen = sample(lit, view.pixels(slots, 0j))
    distances = np.zeros_like(nats)
    for channel in range(3):
        errors = templates.weights @ seen[..., channel].T - templates.mean[:, channel, None]
        distances += errors**2 / _expected_residual(templates.variance, tops, errors[tops, at] ** 2)[:, None] / 2.2
    nats -= (_COLOUR_FREEDOM + 3) / 2 * np.log((_COLOUR_FREEDOM + distances) / (_COLOUR_FREEDOM + 2.4))
    nats *= 1 - _PLAIN_TEMPERING / (1 + templates.variance[:, None] / _PLAIN_VARIANCE)
    nats[templates.unseen] = -np.inf
    return np.asarray(nats, np.float32)


def _expected_residual(variance: Float32Array, tops: Ids, residuals: Float32Array) -> Float32Array:
    """The median residual of a true fit, for each template. It grows with the variance of the face's pattern."""
    terms = np.stack([np.ones(len(variance)), variance], axis=1)
    expected = np.full(len(variance), np.median(residuals) + 0.1)
    for _ in range(5):
        trust = 1 / (expected[tops] + residuals.clip(0))
        expected = terms @ nnls(terms[tops] * trust[:, None], residuals * trust)[0] + 0.1
    return np.asarray(expected * max(float(np.median(residuals / expected[tops])), 1), np.float32)


def _border_nats(slots: Curve, tops: Ids, known: Curve, flat: NDArray[np.bool_]) -> Float32Array:
    """Where the known pieces show a border, only flat sides lie on it and no piece lies beyond it."""
    nats = np.zeros((len(flat), len(slots)), np.float32)
    ids = np.arange(len(flat))
    for direction in range(4):
        outwards = 1j ** (1 - direction)
        faces_flat = flat[ids & ~3 | (ids + direction) & 3]
        depth, known_depth = (np.rint((each * outwards).real) for each in (slots, known))
        lines, votes = np.unique(known_depth[faces_flat[tops]], return_counts=True)
        border = lines[votes.argmax()] if len(lines) else np.inf
        if len(lines) and votes.max() >= _MIN_BORDER_VOTES + (known_depth > border).sum():
            nats -= _WRONG_BORDER_NATS * (faces_flat[:, None] != (depth == border))
            nats[:, depth > border] = -np.inf
        else:  # The border may be out of view, but it is not among the known pieces.
            nats -= _WRONG_BORDER_NATS * (faces_flat[:, None] & (depth < np.quantile(known_depth, 0.9)))
    return nats


def _balanced(nats: Float32Array, border_nats: Float32Array) -> Float32Array:
    """Probabilities under which each slot holds at most one piece, by Sinkhorn's method with slack on both sides."""
    by_piece = np.maximum(nats.reshape(len(nats) // 4, -1), -60)
    rival = np.partition(by_piece, -_RIVAL_RANK, axis=1)[:, -_RIVAL_RANK].astype(np.float64)
    off_lid = np.exp(np.minimum(rival + _RIVAL_NATS, -_OFF_LID_NATS))
    odds = np.exp(nats + border_nats).reshape(-1, 4, nats.shape[1])
    by_slot = odds.sum(axis=1)
    slot_scales: Floats = np.ones(nats.shape[1])
    for _ in range(_BALANCING_ROUNDS):
        piece_scales = 1 / (by_slot @ slot_scales + off_lid)
        slot_scales = np.minimum(1 / (piece_scales @ by_slot + _EMPTY_SLOT), 1)
    piece_scales = 1 / (by_slot @ slot_scales + off_lid)
    odds *= piece_scales[:, None, None] * slot_scales
    odds *= 1 - _AMBIGUOUS_DISCOUNT * (1 - odds.max(axis=(1, 2), keepdims=True))
    return np.asarray(odds.reshape(nats.shape), np.float32)
