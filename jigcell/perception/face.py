"""A coarse picture of a piece's top face, by which the cell can tell that something lies on the piece."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.events import StoredFace
from jigcell.geometry.curves import Curve, as_points
from jigcell.vision.raster import Floats, Image, disc

SAMPLE_MM = 2.0
"""The size of a sample. Chosen to be smaller than any tool, and to keep a piece's journal record to a few kB."""
_EDGE_MM = 0.5
"""This much of the piece's edge is left out, because blur mixes the table's colour into it."""
_OFF_PIECE = -1


@dataclass(frozen=True, eq=False)
class Face:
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

    @classmethod
    def from_stored(cls, stored: StoredFace) -> "Face":
        return cls(np.array(stored.samples, np.int16).reshape(stored.side, stored.side, -1))

    def to_stored(self) -> StoredFace:
        return StoredFace(side=len(self.samples), samples=self.samples.ravel().tolist())

    @property
    def channels(self) -> int:
        return int(self.samples.shape[2])

    @cached_property
    def colours(self) -> Floats:
        """The samples that are on the piece, one in each row."""
        return np.asarray(self.samples[self.samples[..., 0] != _OFF_PIECE], np.float32)

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """The darkest and the brightest value within one sample of each sample, which allows for an error in pose."""
        values, block = self.samples.astype(np.float32), np.ones((3, 3), np.uint8)
        low = cv2.erode(np.where(values == _OFF_PIECE, np.float32(255), values), block)
        high = cv2.dilate(values, block)
        unknown = high == _OFF_PIECE
        return np.where(unknown, 0, low).astype(np.float32), np.where(unknown, 255, high).astype(np.float32)
