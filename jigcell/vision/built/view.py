"""One region as seen from straight above, with its grid upright: its edges, its body, and the seams that show."""

from dataclasses import dataclass

import cv2
import numpy as np

from jigcell.geometry.curves import Curve, Points, as_curve, as_points
from jigcell.vision.built.knobs import find_knobs
from jigcell.vision.built.levelling import Homography
from jigcell.vision.built.regions import Edge, Region
from jigcell.vision.face_map import FaceMap
from jigcell.vision.markers import warped
from jigcell.vision.network import PIECE_PX
from jigcell.vision.raster import Float32Array, Mask, disc

# In the network's pixels. Chosen by trial on the development seeds of benchmarks/built.py.
_VALLEY_PX = 5.0
"""A seam is a valley in the network's distances that is lower than this."""
_MIN_SEAM_PX = 13
"""A valley counts as a seam where it runs along an axis for this long."""
_MARGIN_PX = PIECE_PX


@dataclass(frozen=True, eq=False)
class View:
    """All but `origin` and `zoom` are in the view's own pixels, which are about the network's."""

    edges: list[Edge]
    seams: tuple[Float32Array, Float32Array]
    """How plainly each pixel is on a seam between columns, and on one between rows, from 0 to 1."""
    to_photo: Homography
    origin: complex
    zoom: float

    def rectified(self, ring: Curve) -> Points:
        """In the photo's units."""
        return as_points((ring + self.origin) / self.zoom)

    def body(self) -> Mask:
        """What the region would cover if its sides had no tabs or blanks."""
        polygons = []
        for edge in self.edges:
            knobs = [np.arange(knob.start + 1, knob.end) % len(edge.ring) for knob in edge.knobs]
            polygons.append(
                as_points(np.delete(edge.ring, np.concatenate([np.empty(0, int), *knobs]))).astype(np.int32)
            )
        return np.asarray(cv2.fillPoly(np.zeros(self.seams[0].shape, np.uint8), polygons, 1), np.uint8)


def upright_view(faces: FaceMap, region: Region, turn: complex, levelling: Homography, knob_px: float) -> View | None:
    """None if the levelling is so far off that it blows the region up."""
    a, corner = faces.zoom / turn, np.array([region.window[1].start, region.window[0].start], np.float64)
    from_photo = np.array([[a.real, -a.imag, 0], [a.imag, a.real, 0], [0, 0, 1]]) @ levelling
    rings = [as_curve(warped(faces.to_photo(as_points(edge.ring)), from_photo)) for edge in region.edges]
    origin = as_points(rings[0]).min(axis=0) - _MARGIN_PX
    size = as_points(rings[0]).max(axis=0) + _MARGIN_PX - origin
    if not size.max() < 3 * (max(region.mask.shape) + _MARGIN_PX):
        return None
    from_photo = np.array([[1, 0, -origin[0]], [0, 1, -origin[1]], [0, 0, 1]]) @ from_photo
    from_window = from_photo @ np.vstack([np.column_stack([np.eye(2) / faces.zoom, faces.to_photo(corner)]), [0, 0, 1]])
    inside = cv2.erode(region.mask.view(np.uint8), disc(_VALLEY_PX))
    valleys = np.clip(1 - faces.distance[region.window] / _VALLEY_PX, 0, 1) * inside
    valleys = cv2.warpPerspective(valleys, from_window, size.astype(int).tolist())
    down, across = (
        np.asarray(cv2.morphologyEx(valleys, cv2.MORPH_OPEN, np.ones(shape, np.uint8)), np.float32)
        for shape in ((_MIN_SEAM_PX, 1), (1, _MIN_SEAM_PX))
    )
    edges = [
        Edge(ring - complex(*origin), edge.reliability, find_knobs(ring, knob_px, upright=True))
        for edge, ring in zip(region.edges, rings, strict=True)
    ]
    return View(edges, (down, across), np.asarray(np.linalg.inv(from_photo), np.float64), complex(*origin), faces.zoom)
