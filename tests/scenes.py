"""Generated photos of a generated puzzle, with the true outlines."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from jigcell.geometry.curves import as_curve, as_points, centroid, resample
from jigcell.sim.cut import cut_puzzle
from jigcell.sim.photo import USUAL_CONDITIONS, LyingPiece, render
from jigcell.sim.picture import generate_picture
from jigcell.sim.raster import coverage

PITCH_MM = 25.0


@dataclass
class Scene:
    rings: list
    """Each piece's true outline in pixels, as x + iy, row by row of the puzzle."""
    homes: list
    """The same outlines in the solved puzzle."""
    size: tuple

    def cover(self, rings=None):
        rings = self.rings if rings is None else rings
        return coverage([ring[::-1] for ring in rings], [1.0] * len(rings), *self.size).clip(0, 1)

    def photo(self, surface=(40, 40, 40), card=(200, 200, 200), shadow=0.0, light=0.0, noise=2.0, seed=0):
        """`card` is a colour, or None for a printed picture. `light` is the share lost across the frame."""
        rng = np.random.default_rng(seed)
        width, height = self.size
        cover = self.cover()
        image = np.empty((height, width, 3), np.float32)
        image[:] = surface
        if shadow:
            piece_px = np.sqrt(cover.sum() / len(self.rings))
            cast = self.cover([ring + (0.05 + 0.03j) * piece_px for ring in self.rings])
            image *= 1 - shadow * cv2.GaussianBlur(cast, (0, 0), 0.02 * piece_px)[..., None]
        image += cover[..., None] * ((self._print(rng) if card is None else np.float32(card)) - image)
        image *= 1 - light * np.linspace(0, 1, width, dtype=np.float32)[:, None] ** 2
        image = cv2.GaussianBlur(image, (0, 0), 0.8) + noise * rng.standard_normal(image.shape, np.float32)
        return np.rint(image.clip(0, 255)).astype(np.uint8)

    def _print(self, rng):
        """Patches of colour with sharp borders, running on from piece to piece."""
        extent = int(np.abs(np.concatenate(self.homes)).max()) + 2
        patches = max(2, round(2 * np.sqrt(len(self.rings))))
        fields = cv2.resize(
            rng.random((patches, patches, 3), np.float32), (extent, extent), interpolation=cv2.INTER_CUBIC
        )
        picture = 35 + 50 * np.floor(5 * fields.clip(0, 0.999))
        layer = np.zeros((*self.size[::-1], 3), np.float32)
        for ring, home in zip(self.rings, self.homes, strict=True):
            turn = (ring[len(ring) // 2] - ring[0]) / (home[len(ring) // 2] - home[0])
            shift = ring[0] - turn * home[0]
            matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
            mask = cv2.fillPoly(np.zeros(layer.shape[:2], np.uint8), [as_points(ring).round().astype(np.int32)], 1)
            turned = cv2.warpAffine(picture, matrix, self.size, borderMode=cv2.BORDER_REPLICATE)
            cv2.copyTo(turned, cv2.dilate(mask, np.ones((5, 5), np.uint8)), layer)
        return layer

    def only(self, numbers):
        return Scene([self.rings[n] for n in numbers], [self.homes[n] for n in numbers], self.size)

    def centres(self):
        return np.array([centroid(as_points(ring)) for ring in self.rings])

    def push(self, mover, towards):
        """Slide one piece until it touches another."""
        goal = shapely.Polygon(as_points(self.rings[towards]))
        step = self.rings[towards].mean() - self.rings[mover].mean()
        while not shapely.Polygon(as_points(self.rings[mover])).intersects(goal):
            self.rings[mover] = self.rings[mover] + 0.5 * step / abs(step)

    def errors_px(self, outlines):
        """For each true piece, how far outside it each point of the nearest outline lies."""
        nearest = KDTree([centroid(outline) for outline in outlines]).query(self.centres())[1]
        errors = []
        for ring, index in zip(self.rings, nearest, strict=True):
            piece, points = shapely.Polygon(as_points(ring)), shapely.points(resample(outlines[index], 200, True))
            errors.append(shapely.distance(piece.exterior, points) * np.where(shapely.contains(piece, points), -1, 1))
        return np.array(errors)


def scatter(rows=3, cols=4, piece_px=120, seed=1, margin=0.2):
    """A new puzzle's pieces, shuffled and turned, on a loose grid. `margin` is in pieces."""
    rng = np.random.default_rng(seed)
    cut = cut_puzzle(rows, cols, rng, PITCH_MM)
    homes = [as_curve(piece.outline_mm) * piece_px / PITCH_MM for piece in cut.pieces]
    rings = []
    for home, index in zip(homes, rng.permutation(len(homes)), strict=True):
        centre = (2 * complex(index % cols, index // cols) + (1 + margin) * (1 + 1j)) * piece_px
        rings.append((home - home.mean()) * np.exp(2j * np.pi * rng.random()) + centre)
    return Scene(rings, homes, (round(2 * (cols + margin) * piece_px), round(2 * (rows + margin) * piece_px)))


def laid_out(groups, conditions=USUAL_CONDITIONS, zooms=None, seed=2, piece_px=120):
    """A photo of printed cardboard: pieces of a 4x5, in groups that stay joined, each group in its own square."""
    rng = np.random.default_rng(seed)
    homes = [as_curve(piece.outline_mm) for piece in cut_puzzle(4, 5, rng, piece_px).pieces]
    pieces = []
    for index, group in enumerate(groups):
        centre, place = np.mean([homes[k].mean() for k in group]), 400 * complex(index % 3 + 0.5, index // 3 + 0.5)
        turn = (zooms or {}).get(index, 1) * np.exp(1j * index)
        pieces += [LyingPiece((homes[k] - centre) * turn + place, (1 / turn, centre - place / turn)) for k in group]
    shape = (400 * -(-len(groups) // 3), 1200)
    picture = generate_picture(rng, 4 * piece_px, 5 * piece_px, piece_px)
    image, _ = render(pieces, picture, shape, piece_px, conditions, rng)
    return image, Scene([piece.ring_px for piece in pieces], [], shape[::-1])


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), image)[1].tobytes())
    return path
