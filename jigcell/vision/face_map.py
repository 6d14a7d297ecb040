"""The network's view of a photo: how far each pixel lies inside a piece's face."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from jigcell.geometry.curves import Points
from jigcell.vision.background import push_pull
from jigcell.vision.network import PIECE_PX, face_distances
from jigcell.vision.raster import Float32Array, Image, as_bgr, crop_around, disc, rescaled, shrink

# In piece sizes. Chosen by trial on rendered photos and the photo sets.
_MARGIN = 0.35
"""How far beyond a first outline the face may reach: a whole tab may have been missed."""
_CROP_MARGIN = 1.5
"""The map reaches this far beyond all first outlines, which may be mere fragments."""
_SHADOW_REACH = 0.1
_SURFACE_SHRINK = 4
MIN_PIECE_PX = 32
MAX_MAP_AREA = 6000
"""In pieces' areas, the space between them included. Such a map takes about 1 GB."""


@dataclass(frozen=True, eq=False)
class FaceMap:
    image: Image
    """The photo in BGR, resized for the network."""
    surface: Image
    """The bare background, likewise."""
    zoom: float
    """The map's pixels for each of the photo's."""
    origin: Points
    """Where the map's first pixel is in the photo. The map covers only the part that is needed."""
    distance: Float32Array
    error: Float32Array

    def from_photo(self, points: Points) -> Points:
        return rescaled(points - self.origin, self.zoom)

    def to_photo(self, points: Points) -> Points:
        return rescaled(points, 1 / self.zoom) + self.origin

    def window(self, ring: Points) -> tuple[slice, slice]:
        """The part of the map in which the face lies that has about this outline in the photo."""
        points = self.from_photo(ring)
        left, top = np.maximum(points.min(axis=0) - _MARGIN * PIECE_PX, 0).astype(int)
        right, bottom = np.maximum(points.max(axis=0) + _MARGIN * PIECE_PX, 0).astype(int)
        return slice(top, bottom), slice(left, right)


def can_map(piece_px: float, rings: Sequence[Points]) -> bool:
    """Whether these objects are large enough for the network, and few enough for its map to fit in memory."""
    if not rings or piece_px < MIN_PIECE_PX:
        return False
    extent_px = np.ptp(np.vstack(rings), axis=0) + 2 * _CROP_MARGIN * piece_px
    return bool(np.prod(extent_px / piece_px) < MAX_MAP_AREA)


def map_faces(image: Image, surface: Float32Array, piece_px: float, rings: Sequence[Points]) -> FaceMap:
    """Run the network round these rings. `surface` is a picture of the bare background, of any size."""
    zoom = PIECE_PX / piece_px
    crop, origin = crop_around(image, np.vstack(rings), _CROP_MARGIN * piece_px)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    small = as_bgr(np.asarray(cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=method), np.uint8))
    shrinks = np.divide(surface.shape[1::-1], image.shape[1::-1])
    to_surface = np.column_stack([np.diag(shrinks / zoom), (origin + 0.5 / zoom) * shrinks - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    bare = cv2.warpAffine(
        cv2.convertScaleAbs(surface), to_surface, small.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    nothing = np.empty(0, np.float32)
    faces = FaceMap(small, as_bgr(np.asarray(bare, np.uint8)), zoom, origin, nothing, nothing)
    wanted = np.zeros(small.shape[:2], np.uint8)
    for ring in rings:
        wanted[faces.window(ring)] = 1
    distance, error = face_distances(small, faces.surface, wanted)
    return replace(faces, distance=distance, error=error)


def look_again(faces: FaceMap, ring: Points) -> None:
    """Improve the map round one outline, in place: measure the surface beside it, and average four mirrored views."""
    window = faces.window(ring)
    image, distance, error = faces.image[window], faces.distance[window], faces.error[window]
    covered = cv2.dilate((distance > 0).view(np.uint8), disc(_SHADOW_REACH * PIECE_PX))
    bare = shrink(np.asarray(255 * covered, np.uint8), _SURFACE_SHRINK) == 0
    if not bare.any():
        return
    colours = shrink(image, _SURFACE_SHRINK).astype(np.float32)
    # The second fit leaves out whatever else lies there, such as the part of the piece that was missed.
    misses = np.abs(colours - push_pull(colours, bare, PIECE_PX / _SURFACE_SHRINK / 3)).max(axis=2)
    bare &= misses <= 2.5 * np.median(misses[bare]) + 2
    fitted = push_pull(colours, bare, PIECE_PX / _SURFACE_SHRINK / 5)
    surface = cv2.resize(cv2.convertScaleAbs(fitted), image.shape[1::-1]).astype(np.uint8)
    views = []
    for flip in (np.s_[:, :], np.s_[::-1, :], np.s_[:, ::-1], np.s_[::-1, ::-1]):
        flipped = np.ascontiguousarray(image[flip]), np.ascontiguousarray(surface[flip])
        views.append([output[flip] for output in face_distances(*flipped, np.ones(distance.shape, np.uint8))])
    distances, errors = np.stack(views, axis=1)
    # The window's rim is seen without its surroundings, so the first look stands there.
    inner = np.s_[8:-8, 8:-8]
    distance[inner] = np.average(distances, axis=0, weights=1 / (errors + 0.3))[inner]
    error[inner] = np.maximum(errors.mean(axis=0), distances.std(axis=0))[inner]
