"""What the cell remembers of a piece's looks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from jigcell.events import PieceFound
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, Points, as_curve, as_points, outward_normals, resample
from jigcell.perception.face import Face
from jigcell.vision.raster import Floats

RING_POINTS = 160


@dataclass(frozen=True, eq=False)
class PieceModel:
    outline: Curve
    """In millimetres from the centroid, with positive signed area."""
    colours: Floats | None
    """CIELAB just inside each point of the outline; None from a grey camera."""
    mat: tuple[float, ...] = (0.0,)
    """The table's colour round the piece, in the camera's own values."""
    contrast: float = 1.0
    """How far the piece's edge typically is from that colour."""
    low_contrast: tuple[int, ...] = ()
    """The points of `ring` where the print is too like the table to show an edge."""
    face: Face | None = None
    """None for a piece from a journal that was written before faces were kept."""

    @classmethod
    def from_event(cls, found: PieceFound) -> "PieceModel":
        colours = None if found.colours is None else np.array(found.colours, np.float32).reshape(-1, 3)
        outline = as_curve(np.array(found.outline_um).reshape(-1, 2) / 1000)
        face = Face.from_stored(found.face) if found.face else None
        return cls(outline, colours, found.mat, found.contrast, found.faint, face)

    def to_event(self, piece: int, pose: Pose) -> PieceFound:
        return PieceFound(
            piece=piece,
            pose=pose,
            outline_um=np.rint(1000 * self.points).astype(int).ravel().tolist(),
            colours=None if self.colours is None else np.rint(self.colours).astype(int).ravel().tolist(),
            mat=tuple(round(value, 1) for value in self.mat),
            contrast=round(self.contrast, 1),
            faint=self.low_contrast,
            face=self.face.to_stored() if self.face else None,
        )

    @property
    def points(self) -> Points:
        return as_points(self.outline)

    @cached_property
    def radius_mm(self) -> float:
        return float(np.abs(self.outline).max())

    @cached_property
    def ring(self) -> Curve:
        """The outline at the spacing at which it is looked for."""
        return as_curve(resample(self.points, RING_POINTS, closed=True))

    @cached_property
    def normals(self) -> Curve:
        return as_curve(outward_normals(as_points(self.ring)))

    @cached_property
    def distinct(self) -> NDArray[np.bool_]:
        return ~np.isin(np.arange(RING_POINTS), self.low_contrast)

    def footprint(self, pose: Pose) -> shapely.Polygon:
        return shapely.Polygon(as_points(pose(self.ring)))

    def register(self, ring: Curve) -> tuple[float, Pose]:
        """The RMS distance from this shape to another's evenly spaced ring, and the pose that gives it."""
        mine, theirs = self.ring - self.ring.mean(), ring - ring.mean()
        # Padding the spectrum tries starting points between the samples too.
        spectrum = np.fft.fftshift(np.fft.fft(theirs) * np.fft.fft(mine).conj())
        overlaps = 8 * np.fft.ifft(np.fft.ifftshift(np.pad(spectrum, 7 * RING_POINTS // 2)))
        best = complex(overlaps[np.abs(overlaps).argmax()])
        squares = float((np.abs(mine) ** 2 + np.abs(theirs) ** 2).sum()) - 2 * abs(best)
        turn = best / abs(best)
        return (max(squares, 0) / RING_POINTS) ** 0.5, Pose(complex(ring.mean() - turn * self.ring.mean()), turn)
