"""What the camera learns before the survey: the mat's colour, the unevenness of the light, and the pieces' size."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from jigcell.geometry.curves import Points, outward_normals, resample
from jigcell.vision.background import find_background
from jigcell.vision.colours import INNER_DEPTHS, edge_colours, has_print
from jigcell.vision.raster import Float32Array, Image, colour_norm, sample, shrink

# These values are assumed, and tested only in the simulator.
_UNIT_GAIN, _MAX_GAIN = 128, 1.99
"""A flat field is stored in bytes, so that applying it is quick."""
_MAT_PX_PER_MM = 2.5
"""The mat is looked for at about this resolution."""
_BESIDE_EDGE_MM = 0.35
"""Past the blur of an edge, and within a wall or a shadow."""
_MAX_PLAIN_MISFIT = 0.12
"""Beside a plain edge, the colours are the mat's and the card's to within this share of their difference."""


@dataclass(frozen=True, eq=False)
class Lighting:
    gain: Image
    """The flat field: multiplying a frame by this, over 128, evens out its light."""
    mat: Float32Array
    """The mat's colour in an evened frame."""

    @classmethod
    def of(cls, image: Image, px_per_mm: float) -> "Lighting":
        """Fit a quadratic to the brightness of the bare mat in a picture."""
        background = find_background(shrink(image, max(round(px_per_mm / _MAT_PX_PER_MM), 1)))
        rows, cols = background.seen.shape
        y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, cols), indexing="ij")
        terms = np.stack([x**0, x, y, x * x, x * y, y * y], axis=-1)
        seen, colours = background.seen > 0, np.atleast_3d(background.colour)
        light = terms @ np.linalg.lstsq(terms[seen], colours[seen].mean(axis=1))[0]
        gain = (max(light[seen].max(), 1) / np.maximum(light, 1)).clip(1, _MAX_GAIN).astype(np.float32)
        full = cv2.convertScaleAbs(cv2.resize(gain, image.shape[1::-1]), alpha=_UNIT_GAIN)
        mat = np.median(colours[seen] * gain[seen][:, None], axis=0).astype(np.float32)
        return cls(np.asarray(full if image.ndim == 2 else cv2.merge([full] * 3), np.uint8), mat)

    def evened(self, image: Image) -> Image:
        if image.shape != self.gain.shape:  # Some cameras give a frame without colour as grey.
            image = np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if image.ndim == 2 else cv2.COLOR_BGR2GRAY), "u1")
        return np.asarray(cv2.multiply(image, self.gain, scale=1 / _UNIT_GAIN), np.uint8)


@dataclass(frozen=True)
class PieceKind:
    size_mm: float
    """The square root of a typical piece's area."""
    largest_mm: float
    """The longest distance across a piece that is allowed for."""
    plain: bool
    """Whether the card is blank, and shows neither walls nor shadows. Its steepest edge is then its outline."""


def looks_plain(image: Image, rings_px: Sequence[Points], mat: Float32Array, px_per_mm: float) -> bool:
    """Whether outlines traced along the steepest edge have one colour just inside, and the mat's just outside."""
    if has_print([edge_colours(image, ring, INNER_DEPTHS) for ring in rings_px]):
        return False
    misfits, reach_px = [], max(_BESIDE_EDGE_MM * px_per_mm, 2.5)
    for ring in (resample(each, 200, closed=True) for each in rings_px):
        inside, outside = (sample(image, (ring + way * reach_px * outward_normals(ring))[None]) for way in (-1, 1))
        card = np.median(inside, axis=1, keepdims=True)
        off = np.maximum(colour_norm(inside - card), colour_norm(outside - mat))
        misfits.append(np.percentile(off, 85) / max(float(colour_norm(card - mat).max()), 1))
    return bool(np.median(misfits) < _MAX_PLAIN_MISFIT)
