"""Photos of a built part that are pasted together from real photos of its pieces, at their solved poses."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from jigcell.geometry.curves import as_curve, as_points, centroid, signed_area
from jigcell.matching import match
from jigcell.solver import optimize_poses, solve
from jigcell.vision.dataset import find_pieces
from jigcell.vision.files import read_photo
from jigcell.vision.raster import as_bgr, disc
from tests.half_built import Seen, camera_over, section_poses

RIM = 0.14
"""So much of the photo round each piece is pasted too, in piece sizes. It holds the piece's wall and shadow."""


@dataclass(frozen=True, eq=False)
class SolvedSet:
    """A set of real photos, solved by jigcell. Its pieces are keyed by row and column."""

    rows: int
    cols: int
    folder: Path
    detections: dict
    photos: dict
    homes: dict
    """Each outline in the solved puzzle, in piece sizes."""

    @classmethod
    def read(cls, folder: Path) -> "SolvedSet":
        found = find_pieces([folder / "images"])
        matches = match([seen.piece for seen in found.pieces], photos=found.photo_numbers)
        [layout] = solve(matches).layouts
        poses, at = optimize_poses(matches, layout), {p.piece: (p.row, p.col) for p in layout.placements}
        homes = {at[k]: pose(as_curve(matches.pieces[k].outline)) for k, pose in poses.items()}
        size = np.sqrt(np.mean([signed_area(as_points(home)) for home in homes.values()]))
        return cls(
            layout.rows,
            layout.cols,
            folder / "images",
            {place: found.pieces[k] for k, place in at.items()},
            {place: found.photo_numbers[k] for k, place in at.items()},
            {place: home / size for place, home in homes.items()},
        )

    def photo_of(self, places, rng, built_px, turn_deg, tilt_deg, margin):
        """The image of these places as built, and the truth. The surface is bare card from the set's first photo."""
        poses = section_poses(self.homes, places, rng)
        lying = {at: turn * self.homes[at] + shift for at, (turn, shift) in poses.items()}
        camera, shape, _ = camera_over(np.concatenate(list(lying.values())), built_px, turn_deg, tilt_deg, margin, rng)
        rings = {at: cv2.perspectiveTransform(as_points(ring)[None], camera)[0] for at, ring in lying.items()}
        images = {name: as_bgr(read_photo(self.folder / name)) for name in {self.detections[at].image for at in places}}
        cuts = [_cut_out(images[self.detections[at].image], self.detections[at], rings[at], built_px) for at in rings]
        surface = np.median([bare for *_, bare in cuts], axis=0)
        scene = (surface + rng.normal(0, 1.5, (*shape, 1))).astype(np.float32)
        for layer in ("rims", "faces"):
            for (left, top), patch, face, bare in cuts:
                alpha, colours = face, patch
                if layer == "rims":
                    alpha = cv2.GaussianBlur(cv2.dilate(face, disc(RIM * built_px)), (0, 0), RIM * built_px / 4)
                    colours = patch + (surface - bare) * (1 - face[..., None])
                window = scene[top : top + len(face), left : left + face.shape[1]]
                rows, cols = window.shape[:2]
                window += alpha[:rows, :cols, None] * (colours[:rows, :cols] - window)
        truth = [Seen(0, *centroid(ring).tolist(), *at, True) for at, ring in rings.items()]
        return scene.clip(0, 255).astype(np.uint8), truth


def _cut_out(image, detection, ring, piece_px):
    """A piece's patch as it lies at `ring`: its corner, its colours, the face's cover, and the surface beside it."""
    corner = np.maximum(ring.min(axis=0) - 2 * RIM * piece_px, 0).astype(int)
    size = (ring.max(axis=0) + 2 * RIM * piece_px - corner).astype(int)
    # Twice the size and then reduced, so that a larger original is not aliased.
    fine = 2 * (ring - corner) + 0.5
    warp = cv2.findHomography(detection.outline_px, fine)[0]
    patch = cv2.warpPerspective(image, warp, 2 * size, borderMode=cv2.BORDER_REPLICATE)
    face = cv2.fillPoly(np.zeros(patch.shape[:2], np.uint8), [np.rint(16 * fine).astype(np.int32)], 1, shift=4)
    patch, face = (cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA) for each in (patch, face))
    return corner, patch, face, np.median(patch[cv2.dilate(face, disc(RIM * piece_px)) == 0], axis=0)
