"""Finds faces anywhere on the lid: template matching by normalised cross-correlation (NCC), then Lucas-Kanade.

NCC ignores each channel's offset and the contrast, and so most of the difference in light.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jigcell.geometry.curves import Curve, as_points
from jigcell.lid.faces import Faces, centred, energy, square_grid
from jigcell.matching.sides import Floats, Ids
from jigcell.vision.raster import Float32Array, sample

# Lengths are in piece sizes. Chosen by trial on the development seeds of benchmarks/lid.py.
_COARSE_SAMPLES, _COARSE_BLUR = 7, 0.085
"""Samples across a template, and the blur that lets it be half a sample out of place."""
_COMPONENTS = 40
"""Templates are compared in this many of their principal components."""
_FINE_SAMPLES, _FINE_BLUR, _FINE_REACH = 12, 0.055, 0.7
_ITERATIONS = 6
_STIFFNESS = 0.01
"""Damps each Lucas-Kanade step, as a share of the face's gradient energy, so that a lone edge cannot slide far."""
_NOISE = 1.0
"""In CIELAB units. A patch with less contrast than this correlates with nothing."""
_BAND_POSITIONS = 8000
"""Positions that are scored at once. Each such band of the lid yields one candidate for each face."""


@dataclass(frozen=True, eq=False)
class Sightings:
    """Places where faces may be. The point x + iy of a face is at centre + x * across + y * down, in lid pixels."""

    piece: Ids
    centre: Curve
    across: Curve
    down: Curve
    score: Floats
    """The NCC."""

    def __len__(self) -> int:
        return len(self.piece)

    def __getitem__(self, rows: Ids) -> "Sightings":
        return Sightings(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Sightings"]) -> "Sightings":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def similarity(self) -> Curve:
        """The scale, in pixels for each piece size, and the rotation."""
        return (self.across - 1j * self.down) / 2

    def on_lid(self, points: Curve) -> Curve:
        return self.centre[:, None] + points.real * self.across[:, None] + points.imag * self.down[:, None]

    def best(self, count: int) -> "Sightings":
        """The best few for each piece."""
        order = np.lexsort((-self.score, self.piece))
        pieces = self.piece[order]
        return self[order[np.arange(len(order)) - pieces.searchsorted(pieces) < count]]


def distinctiveness(faces: Faces) -> Floats:
    """How much detail each face has for NCC to hold on to: its gradient energy in its weaker direction."""
    gradients, weights = _gradients(faces, square_grid(1 / _COARSE_SAMPLES, 0.5).ravel(), _COARSE_BLUR)
    tensor = np.einsum("npci,npcj,np->nij", gradients, gradients, weights)
    return np.asarray(np.sqrt(np.linalg.eigvalsh(tensor)[:, 0].clip(0)) * weights.mean(axis=1) ** 2, np.float64)


class FaceSearch:
    """Looks for these faces, in all four turns from each of the `angles`."""

    def __init__(self, faces: Faces, angles: Floats) -> None:
        self._faces, self._turns = faces, np.exp(1j * (angles[:, None] + np.arange(4) * np.pi / 2)).ravel()
        points = square_grid(1 / _COARSE_SAMPLES, 0.5).ravel()
        colours, weights = faces.sampled((points / self._turns[:, None]).ravel(), _COARSE_BLUR)
        weights = weights.reshape(-1, len(points))
        pattern = centred(colours.reshape(-1, len(points), 3), weights)[0]
        templates = pattern * (weights / np.sqrt(energy(pattern, weights) + 1e-6)[:, None])[..., None]
        templates = templates.reshape(len(templates), -1)
        self._basis = np.linalg.eigh(templates.T @ templates)[1][:, -_COMPONENTS:]
        self._templates = templates @ self._basis

    def at_scale(self, lid: Float32Array, piece_px: float, count: int) -> Sightings:
        """The best `count` places for each face, if a piece is about `piece_px` pixels across on the lid."""
        coarse, to_lid = _resampled(lid, piece_px, _COARSE_SAMPLES, _COARSE_BLUR)
        side = _COARSE_SAMPLES
        coarse = np.pad(coarse, ((side // 2,) * 2, (side // 2,) * 2, (0, 0)), "edge")
        windows = sliding_window_view(coarse, (side, side, 3))[:, :, 0]
        means, squares = (
            cv2.blur(each, (side, side))[side // 2 : -(side // 2), side // 2 : -(side // 2)]
            for each in (coarse, coarse**2)
        )
        norms = side * np.sqrt((squares - means**2).sum(axis=2).clip(0) + _NOISE**2)
        height, width = norms.shape
        rows = max(1, min(_BAND_POSITIONS // width, height // (2 * count)))
        pieces, parts = np.arange(len(self._faces)), []
        for top in range(0, height, rows):
            patches = windows[top : top + rows].reshape(-1, 3 * side**2) @ self._basis
            patches /= norms[top : top + rows].reshape(-1, 1)
            scores = (self._templates @ patches.T).reshape(len(pieces), -1)
            best = scores.argmax(axis=1)
            turn, position = np.divmod(best, len(patches))
            centre = _scaled(position % width + 1j * (top + position // width), to_lid)
            across = piece_px * self._turns[turn]
            parts.append(Sightings(pieces, centre, across, 1j * across, scores[pieces, best]))
        return Sightings.joined(parts).best(count)


def refined(lid: Float32Array, piece_px: float, faces: Faces, found: Sightings) -> Sightings:
    """Fit each sighting's affine map by inverse compositional Lucas-Kanade, and score it on the face's own mask."""
    fine, to_lid = _resampled(lid, piece_px, _FINE_SAMPLES, _FINE_BLUR)
    points = square_grid(1 / _FINE_SAMPLES, _FINE_REACH).ravel()
    points = points[np.abs(points) < _FINE_REACH]
    colours, weights = faces.sampled(points, _FINE_BLUR)
    pattern = centred(colours, weights)[0]
    contrast = np.sqrt(energy(pattern, weights) + 1e-6)
    terms = np.stack([np.ones(len(points)), points.real, points.imag], axis=1).astype(np.float32)
    jacobian = (_gradients(faces, points, _FINE_BLUR)[0][..., None] * terms[:, None, None]).reshape(len(faces), -1, 6)
    weighted = (jacobian * weights.repeat(3, axis=1)[..., None]).transpose(0, 2, 1)
    normal = weighted @ jacobian
    damping = _STIFFNESS * np.trace(normal, axis1=1, axis2=2) + 1e-6
    solver = np.linalg.solve(normal + damping[:, None, None] * np.eye(6, dtype=np.float32), weighted)
    pattern, weights, contrast, solver = (each[found.piece] for each in (pattern, weights, contrast, solver))
    for iteration in range(_ITERATIONS + 1):
        seen = centred(sample(fine, as_points(_scaled(found.on_lid(points), 1 / to_lid))), weights)[0]
        seen *= (contrast / np.sqrt(energy(seen, weights) + weights.sum(axis=1) * _NOISE**2 + 1e-6))[:, None, None]
        if iteration == _ITERATIONS:
            break
        step = (solver @ (pattern - seen).reshape(len(found), -1, 1)).reshape(-1, 2, 3).clip(-0.1, 0.1)
        shift, by_x, by_y = (step[:, 0] * found.across[:, None] + step[:, 1] * found.down[:, None]).T
        found = Sightings(found.piece, found.centre + shift, found.across + by_x, found.down + by_y, found.score)
    score = np.einsum("npc,npc,np->n", pattern, seen, weights) / contrast**2
    return Sightings(found.piece, found.centre, found.across, found.down, score.astype(np.float64))


def _gradients(faces: Faces, points: Curve, blur: float) -> tuple[Float32Array, Float32Array]:
    """(pieces, points, channels, x and y), and the points' weights."""
    step = blur / 2
    colours, weights = faces.sampled((points + step * np.array([[1], [1j], [-1], [-1j]])).ravel(), blur)
    colours = colours.reshape(len(faces), 4, len(points), 3)
    gradients = np.moveaxis(colours[:, :2] - colours[:, 2:], 1, -1) / np.float32(2 * step)
    return gradients, weights.reshape(len(faces), 4, -1).min(axis=1)


def _resampled(lid: Float32Array, piece_px: float, samples: int, blur: float) -> tuple[Float32Array, float]:
    """The blurred lid at that many samples for each piece size, and the lid pixels in each sample."""
    factor = max(samples / piece_px, 1 / min(lid.shape[:2]))
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    small = cv2.resize(lid, None, fx=factor, fy=factor, interpolation=method)
    # Averaging over a sample has already blurred it by a variance of 1/12.
    return np.asarray(cv2.GaussianBlur(small, (0, 0), np.sqrt((blur * samples) ** 2 - 1 / 12)), np.float32), 1 / factor


def _scaled(pixels: Curve, factor: float) -> Curve:
    return (pixels + 0.5 + 0.5j) * factor - (0.5 + 0.5j)
