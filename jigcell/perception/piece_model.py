"""The stored outline and appearance of a piece, by which the camera finds it again."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from jigcell.events import PieceFound, StoredFace
from jigcell.geometry import Pose, icp
from jigcell.geometry.curves import Curve, Points, as_curve, as_points, outward_normals, resample
from jigcell.vision.piece import BuiltCell, Piece, built_piece, split_into_sides
from jigcell.vision.raster import Float32Array, Image, disc

RING_POINTS = 160
"""The number of points at which an outline is tracked. Assumed: about one a millimetre on a typical piece."""
SAMPLE_MM = 2.0
"""The size of a face's samples. Chosen to be smaller than any tool, and to keep a piece's journal line to a few kB."""
_EDGE_MM = 0.5
"""A face leaves out this much of the piece's edge, where blur mixes in the table's colour. Assumed."""
_OFF_PIECE = -1
_ALIKE_MM, _MAX_MISFIT_MM = 1.5, 0.5
"""Outlines that correlate to the first RMS are aligned exactly. The second limits the effect of a guessed part."""
PRINT_SAMPLES, PRINT_STEP_MM = 11, 0.15
"""The length and spacing of a print line's profile. Assumed: a few times a camera's blur."""
_SAME_SHAPE_MM, _SAME_PLAIN_SHAPE_MM = 0.13, 0.09
"""A piece's own outline fits it better than this RMS, and a look-alike's does not. Chosen by trial in the simulator."""


@dataclass(frozen=True, eq=False)
class PrintLines:
    """Short lines across the sharpest edges of a piece's print, by which its pose is measured."""

    points: Curve
    directions: Curve
    channels: NDArray[np.intp]
    profiles: Float32Array
    """(lines, `PRINT_SAMPLES`): the brightness of that channel along each line."""

    @classmethod
    def from_json(cls, numbers: list[int]) -> "PrintLines":
        rows = np.array(numbers).reshape(-1, 4 + PRINT_SAMPLES)
        return cls(
            as_curve(rows[:, :2] / 1000), np.exp(1j * np.radians(rows[:, 2])), rows[:, 3], rows[:, 4:].astype("f")
        )

    def to_json(self) -> list[int]:
        """For each line in turn: x and y in micrometres, its direction in degrees, its channel, and its profile."""
        angles_deg = np.angle(self.directions, deg=True)
        rows = np.column_stack((1000 * as_points(self.points), angles_deg, self.channels.astype(float), self.profiles))
        return list(np.rint(rows).astype(int).ravel().tolist())


@dataclass(frozen=True, eq=False)
class Face:
    """A coarse picture of a piece's top, used to notice an object that lies on the piece."""

    samples: NDArray[np.int16]
    """A square of (rows, columns, channels) in the camera's values, centred on the centroid, with +y up."""

    @classmethod
    def from_portrait(cls, portrait: Image, outline_px: Curve, px_per_mm: float) -> "Face":
        """Average a square picture of the piece, which has the centroid in its middle, over blocks."""
        mask = np.zeros(portrait.shape[:2], np.uint8)
        cv2.fillPoly(mask, [np.rint(as_points(outline_px)).astype(np.int32)], 1)
        weights = cv2.erode(mask, disc(_EDGE_MM * px_per_mm)).astype(np.float32)[..., None]
        block = round(SAMPLE_MM * px_per_mm)
        extra = -len(portrait) % block
        padding = ((extra // 2, extra - extra // 2),) * 2 + ((0, 0),)
        count = (len(portrait) + extra) // block
        totals, areas = (
            np.pad(values, padding).reshape(count, block, count, block, -1).sum(axis=(1, 3))
            for values in (np.atleast_3d(portrait) * weights, weights)
        )
        return cls(np.where(areas > 0, np.rint(totals / np.maximum(areas, 1)), _OFF_PIECE).astype(np.int16))

    @property
    def channels(self) -> int:
        return int(self.samples.shape[2])

    @cached_property
    def colours(self) -> Float32Array:
        """The samples that are on the piece, one in each row."""
        return np.asarray(self.samples[self.samples[..., 0] != _OFF_PIECE], np.float32)

    @cached_property
    def limits(self) -> tuple[Float32Array, Float32Array]:
        """The darkest and the brightest value within one sample of each sample, which allows for an error in pose."""
        values, block = self.samples.astype(np.float32), np.ones((3, 3), np.uint8)
        low = cv2.erode(np.where(values == _OFF_PIECE, np.float32(255), values), block)
        high = cv2.dilate(values, block)
        unknown = high == _OFF_PIECE
        return np.where(unknown, 0, low).astype(np.float32), np.where(unknown, 255, high).astype(np.float32)


@dataclass(frozen=True, eq=False)
class PieceModel:
    outline: Curve
    """In millimetres from the centroid, with positive signed area."""
    colours: Float32Array | None
    """CIELAB just inside each point of the outline; None from a grey camera."""
    mat: tuple[float, ...] = (0.0,)
    """The table's colour round the piece, in the camera's own values."""
    contrast: float = 1.0
    """How far the piece's edge typically is from that colour."""
    low_contrast: tuple[int, ...] = ()
    """The points of `ring` where the print is too like the table to show an edge."""
    face: Face | None = None
    """None for a piece from a journal that was written before faces were kept."""
    inner_colours: Float32Array | None = None
    reliability: Float32Array | None = None
    """These two are as in a `Piece`. A plain piece has neither."""
    print_lines: PrintLines | None = None
    built: BuiltCell | None = None
    """As in a `Piece`. The outline of such a cell must keep its first point and the number of its points."""

    @classmethod
    def from_event(cls, found: PieceFound) -> "PieceModel":
        colours, inner = (
            None if each is None else np.array(each, np.float32).reshape(-1, 3)
            for each in (found.colours, found.inner_colours)
        )
        percent = found.reliability_percent
        reliability = None if percent is None else np.asarray(np.maximum(percent, 1) / 100, np.float32)
        outline = as_curve(np.array(found.outline_um).reshape(-1, 2) / 1000)
        stored = found.face
        face = Face(np.array(stored.samples, np.int16).reshape(stored.side, stored.side, -1)) if stored else None
        lines = PrintLines.from_json(found.print_lines) if found.print_lines else None
        built = BuiltCell(*found.built) if found.built else None
        return cls(outline, colours, found.mat, found.contrast, found.faint, face, inner, reliability, lines, built)

    def to_piece(self) -> Piece:
        """Raises `NotAPiece` if the outline has no four corners. A built cell always has them."""
        if self.built:
            return built_piece(self.points, self.built, self.colours, self.inner_colours, self.reliability)
        return split_into_sides(self.points, self.colours, self.inner_colours, self.reliability)

    def to_event(self, piece: int, pose: Pose) -> PieceFound:
        face = self.face
        found = PieceFound(
            piece=piece,
            pose=pose,
            outline_um=np.rint(1000 * self.points).astype(int).ravel().tolist(),
            colours=_rounded(self.colours),
            inner_colours=_rounded(self.inner_colours),
            reliability_percent=_rounded(None if self.reliability is None else 100 * self.reliability),
            mat=tuple(round(value, 1) for value in self.mat),
            contrast=round(self.contrast, 1),
            faint=self.low_contrast,
            face=StoredFace(side=len(face.samples), samples=face.samples.ravel().tolist()) if face else None,
            print_lines=self.print_lines.to_json() if self.print_lines else None,
        )
        return found.model_copy(update={"built": tuple(self.built)}) if self.built else found

    @property
    def is_plain(self) -> bool:
        """Whether it was outlined as blank card that shows neither walls nor shadows."""
        return self.reliability is None

    @property
    def same_shape_mm(self) -> float:
        return _SAME_PLAIN_SHAPE_MM if self.is_plain else _SAME_SHAPE_MM

    @property
    def points(self) -> Points:
        return as_points(self.outline)

    @cached_property
    def radius_mm(self) -> float:
        return float(np.abs(self.outline).max())

    @cached_property
    def ring(self) -> Curve:
        """The outline, resampled to `RING_POINTS` evenly spaced points."""
        return as_curve(resample(self.points, RING_POINTS, closed=True))

    @cached_property
    def normals(self) -> Curve:
        return as_curve(outward_normals(as_points(self.ring)))

    @cached_property
    def distinct(self) -> NDArray[np.bool_]:
        """Which points of `ring` have enough contrast to show an edge."""
        return ~np.isin(np.arange(RING_POINTS), self.low_contrast)

    @cached_property
    def area_mm2(self) -> float:
        return float(self.footprint(Pose(0j)).area)

    def footprint(self, pose: Pose) -> shapely.Polygon:
        return shapely.Polygon(as_points(pose(self.ring)))

    def register(self, ring: Curve) -> tuple[float, Pose]:
        """Fit this shape to another's `ring` by circular cross-correlation, then by ICP if the two are alike.

        Returns the RMS distance and the pose.
        """
        mine, theirs = self.ring - self.ring.mean(), ring - ring.mean()
        # Zero-padding the spectrum interpolates the correlation between the samples.
        spectrum = np.fft.fftshift(np.fft.fft(theirs) * np.fft.fft(mine).conj())
        overlaps = 8 * np.fft.ifft(np.fft.ifftshift(np.pad(spectrum, 7 * RING_POINTS // 2)))
        best = complex(overlaps[np.abs(overlaps).argmax()])
        squares = float((np.abs(mine) ** 2 + np.abs(theirs) ** 2).sum()) - 2 * abs(best)
        turn = best / abs(best)
        rms_mm, pose = (
            (max(squares, 0) / RING_POINTS) ** 0.5,
            Pose(complex(ring.mean() - turn * self.ring.mean()), turn),
        )
        if rms_mm > _ALIKE_MM:
            return rms_mm, pose
        dense = KDTree(resample(as_points(ring), 8 * RING_POINTS, closed=True))
        fit = icp.align(pose, self.ring, self.normals, dense, [np.inf] * 4, np.full(3, 1e-6), robust=True)
        return float(np.sqrt(np.mean(np.minimum(fit.residuals**2, _MAX_MISFIT_MM**2)))), fit.pose


def _rounded(values: Float32Array | None) -> list[int] | None:
    return None if values is None else np.rint(values).astype(int).ravel().tolist()
