"""Reads a picture along short search lines: across a piece's expected outline, and across the edges in its print.

A line on the outline shows an edge against the mat, a seam against another piece, bare mat, or nothing of use.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jigcell.calibration import View
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_points
from jigcell.geometry.pose import Flags
from jigcell.perception.piece_model import PRINT_SAMPLES, PRINT_STEP_MM, PieceModel
from jigcell.perception.tracing import wall_widths_mm
from jigcell.vision.raster import Float32Array, colour_norm, sample

Values = NDArray[np.float64]

# These are assumed, and checked on simulated pictures by tests/manipulation.
REACH_MM = 1.2  # How far to each side of the expected place the lines run.
INNER_MM, OUTER_MM = -1.1, 1.6  # Where the piece's own colour is read, and the colour of what is beside it.
MIN_CONTRAST = 0.35  # A colour nearer to the mat's than this share of the piece's contrast counts as mat.
_DEEPEST_SHADOW = 0.6  # The share of the mat's light that is left at `OUTER_MM`.
_EDGE_SD_MM, _SEAM_SD_MM, _PRINT_SD_MM = 0.04, 0.1, 0.035  # The error of one line's reading.
_WALL_SD, _MAX_WALL_SD_MM = 0.3, 0.06  # A wall adds this share of its width to that error, up to a limit.
_SEAM_BLUR_MM = 0.12  # Merges the slopes on both sides of a seam into one peak.
_MIN_SLOPE = 30.0  # In grey levels a millimetre. A peak must also be twice the line's median slope.
_MIN_CORRELATION, _MAX_PRINT_GAIN = 0.85, 2.0


@dataclass(frozen=True, eq=False)
class SearchLines:
    """One row for each line: first those of `PieceModel.ring`, then those of the print."""

    points: Curve
    directions: Curve
    """These two are in the piece's coordinates."""
    offsets_mm: Values
    scores: Float32Array
    """How well each offset along the line suits. It is 0 where there is no evidence."""
    sd_mm: Values
    edge: Flags
    seam: Flags
    printed: Flags
    bare: Flags
    beside_mat: Flags
    in_view: Flags

    def peaks(self, expected_mm: Values, within_mm: float) -> tuple[Values, Float32Array]:
        """The offset of each line's best peak, preferring those near the expected one, and its share of the highest."""
        scores, rows = self.scores, np.arange(len(self.scores))
        middle, before, after = scores[:, 1:-1], scores[:, :-2], scores[:, 2:]
        nearness = np.exp(-0.5 * np.square((self.offsets_mm[1:-1] - expected_mm[:, None]) / within_mm))
        summits = middle * ((middle >= before) & (middle > after))
        best = (summits * (nearness + 1e-6)).argmax(axis=1)
        low, top, high = before[rows, best], middle[rows, best], after[rows, best]
        between = np.clip(0.5 * (high - low) / np.maximum(2 * top - low - high, 1e-6), -0.5, 0.5)
        offsets_mm = self.offsets_mm[best + 1] + between * (self.offsets_mm[1] - self.offsets_mm[0])
        return offsets_mm, np.asarray(summits[rows, best] / np.maximum(scores.max(axis=1), 1e-6), np.float32)


def read_lines(view: View, model: PieceModel, pose: Pose, height_mm: float) -> SearchLines:
    steps = round(2 * REACH_MM / PRINT_STEP_MM)  # The lines are read at half the spacing of the print's profiles.
    offsets_mm, count, lines = np.linspace(-REACH_MM, REACH_MM, 2 * steps + 1), len(model.ring), model.print_lines
    points = np.append(model.ring, lines.points) if lines else model.ring
    directions = np.append(model.normals, lines.directions) if lines else model.normals
    at, beyond = view.calibration.to_pixels(pose(np.stack([points, points + directions])), view.arm, height_mm)

    def profiles(rows: slice, along_mm: Values) -> Float32Array:
        return sample(view.image, as_points(at[rows, None] + (beyond - at)[rows, None] * along_mm))

    ends = as_points(at[:, None] + (beyond - at)[:, None] * (-OUTER_MM, OUTER_MM))
    in_view = np.all((ends > 0) & (ends < view.image.shape[1::-1]), axis=(1, 2))
    on_ring, step_mm = slice(count), offsets_mm[1] - offsets_mm[0]
    inner, outer = (profiles(on_ring, mm + np.array([-0.1, 0, 0.1])).mean(axis=1)[None] for mm in (INNER_MM, OUTER_MM))
    limit = MIN_CONTRAST * model.contrast
    beside_mat = in_view[:count] & (_distance_from_shaded_mat(outer, model)[0] < limit)
    bare = in_view[:count] & model.distinct & (distance_from_mat(inner, model)[0] < limit)

    scores = slopes = _slopes(profiles(on_ring, offsets_mm), step_mm)
    walls_mm = np.zeros(count)
    if not model.is_plain:
        # Where a wall shows there are two steps, at its top and at its foot, and either may be the only clear one.
        walls_mm = wall_widths_mm(view, pose(model.ring), pose.turn * model.normals, height_mm)
        scores = (slopes + _slopes(profiles(on_ring, offsets_mm + walls_mm[:, None]), step_mm)) / 2
    seams = cv2.GaussianBlur(slopes, (2 * math.ceil(2.5 * _SEAM_BLUR_MM / step_mm) + 1, 1), _SEAM_BLUR_MM / step_mm)
    scores = np.where(beside_mat[:, None], scores, seams)
    floor = np.maximum(2 * np.sort(scores, axis=1)[:, steps], _MIN_SLOPE)
    shown = in_view[:count] & ~bare & (scores.max(axis=1) > floor)
    scores = scores * (scores > floor[:, None] / 2)
    sd_mm = np.where(beside_mat, _EDGE_SD_MM + np.minimum(_WALL_SD * walls_mm, _MAX_WALL_SD_MM), _SEAM_SD_MM)

    if lines:
        along_mm = step_mm * (np.arange(len(offsets_mm) + 2 * (PRINT_SAMPLES - 1)) - steps - (PRINT_SAMPLES - 1))
        seen = np.atleast_3d(profiles(slice(count, None), along_mm))
        seen = seen[np.arange(len(seen)), :, lines.channels % seen.shape[2]]
        similarity, gain = correlations(seen, lines.profiles, stride=2)
        matched = similarity * (np.abs(np.log(gain)) < math.log(_MAX_PRINT_GAIN))
        scores = np.vstack([scores, matched * (matched.max(axis=1, keepdims=True) > _MIN_CORRELATION)])

    def padded(flags: Flags) -> Flags:
        return np.pad(flags, (0, len(points) - count))

    return SearchLines(
        points,
        directions,
        offsets_mm,
        np.asarray(scores, np.float32),
        np.pad(sd_mm, (0, len(points) - count), constant_values=_PRINT_SD_MM),
        edge=padded(shown & beside_mat),
        seam=padded(shown & ~beside_mat),
        printed=in_view & (np.arange(len(points)) >= count),
        bare=padded(bare),
        beside_mat=padded(beside_mat & ~bare),
        in_view=in_view,
    )


def correlations(profiles: Float32Array, templates: Float32Array, stride: int = 1) -> tuple[Float32Array, Float32Array]:
    """For each row and each shift of its template: the normalised cross-correlation, and the ratio of the contrasts."""
    windows = sliding_window_view(profiles, stride * (templates.shape[1] - 1) + 1, axis=1)[..., ::stride]
    windows = windows - windows.mean(axis=2, keepdims=True)
    centred = templates - templates.mean(axis=1, keepdims=True)
    seen, own = np.linalg.norm(windows, axis=2) + 1e-3, np.linalg.norm(centred, axis=1, keepdims=True) + 1e-3
    return np.einsum("lsk,lk->ls", windows, centred) / (seen * own), seen / own


def distance_from_mat(values: Float32Array, model: PieceModel) -> Float32Array:
    return colour_norm(values - np.array(model.mat, np.float32))


def _distance_from_shaded_mat(values: Float32Array, model: PieceModel) -> Float32Array:
    if model.is_plain:
        return distance_from_mat(values, model)
    mat = np.array(model.mat, np.float32)
    light = np.clip(np.atleast_3d(values) @ mat / max(float(mat @ mat), 1), _DEEPEST_SHADOW, 1)
    return colour_norm(values - (light[..., None] * mat).reshape(values.shape))


def _slopes(profiles: Float32Array, step_mm: float) -> Float32Array:
    return colour_norm(cv2.Sobel(profiles, -1, 1, 0, ksize=1, scale=0.5 / step_mm))
