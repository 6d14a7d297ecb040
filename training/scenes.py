"""Random scenes for training the outline network, each with the true distance to the edge of a piece's face."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from jigcell.geometry.curves import as_curve, as_points, outward_normals, resample
from jigcell.sim.cut import USUAL_TAB, cut_puzzle
from jigcell.sim.photo import Conditions, LyingPiece, Shadow, cover, render
from jigcell.sim.picture import blend, fractal_noise, generate_picture, random_colours
from jigcell.vision.network import PIECE_PX

SCENE_PX = 320
MAX_DISTANCE_PX = 7.0
PICTURE_PX, PICTURE_PIECE_PX = 800, 150
CARDS = ((0.5, 0.52, 0.55), (0.38, 0.5, 0.6), (0.6, 0.42, 0.3), (0.3, 0.33, 0.36), (0.8, 0.82, 0.84), (0.4, 0.5, 0.35))
"""Grey, brown, blue, dark, white and green board."""


@dataclass(frozen=True)
class Scene:
    image: np.ndarray
    surface: np.ndarray
    distance_px: np.ndarray
    """To the nearest edge of a face: positive on a face, and zero along the seam between joined pieces."""


def random_picture(rng: np.random.Generator) -> np.ndarray:
    return generate_picture(rng, PICTURE_PX, PICTURE_PX, PICTURE_PIECE_PX * rng.uniform(0.6, 1.6), sky_share=0.04)


def random_scene(rng: np.random.Generator, picture: np.ndarray, joined_share: float) -> Scene:
    """Render at a photo's own resolution, and resize to the network's, as is done with real photos."""
    size_px = round(SCENE_PX * rng.choice([0.7, 1.0, 1.4, 1.8], p=[0.1, 0.15, 0.4, 0.35]) * rng.uniform(0.9, 1.1))
    zoom = size_px / SCENE_PX
    piece_px = zoom * PIECE_PX * np.exp(rng.normal(0, 0.17))
    conditions = random_conditions(rng)
    pieces = _scattered(rng, size_px, piece_px, joined_share)
    image, surface = render(pieces, _reprinted(rng, picture, conditions), (size_px,) * 2, piece_px, conditions, rng)
    method = cv2.INTER_AREA if zoom > 1 else cv2.INTER_CUBIC
    image, surface = (cv2.resize(each, (SCENE_PX,) * 2, interpolation=method) for each in (image, surface))
    surface = _as_estimated(rng, surface, image)
    rings = [(piece.ring_px + 0.5 + 0.5j) / zoom - 0.5 - 0.5j for piece in pieces]
    return Scene(image, cv2.convertScaleAbs(surface, alpha=255), _distances(rings).astype(np.float16))


def _as_estimated(rng: np.random.Generator, surface: np.ndarray, image: np.ndarray) -> np.ndarray:
    """The surface's colour with an estimate's errors: it may take in shadows, and print of nearly its own colour."""
    if rng.random() < 0.35:
        seen = cv2.resize(image, (40, 40), interpolation=cv2.INTER_AREA) / np.float32(255)
        errors = seen - cv2.resize(surface, (40, 40))
        taken = (np.abs(errors).max(axis=2, keepdims=True) < rng.uniform(0.05, 0.25)) * np.ones(3, np.float32)
        sigma = rng.uniform(1.2, 5)
        errors = cv2.GaussianBlur(errors * taken, (0, 0), sigma) / (cv2.GaussianBlur(taken, (0, 0), sigma) + 0.01)
        surface = surface + cv2.resize(errors, (SCENE_PX,) * 2)
    return surface * (1 + 0.08 * rng.random() ** 3 * fractal_noise(rng, (SCENE_PX,) * 2, 100, 0.5)[..., None])


def _distances(rings: list[np.ndarray]) -> np.ndarray:
    inside = cover(rings, (SCENE_PX,) * 2) > 0.5
    points = np.vstack([resample(as_points(ring), 1600, closed=True) for ring in rings])
    near = np.zeros(inside.shape, np.uint8)
    cv2.polylines(near, [as_points(ring).astype(np.int32) for ring in rings], True, 1, int(2 * MAX_DISTANCE_PX + 2))
    distances = np.full(inside.shape, MAX_DISTANCE_PX)
    found = KDTree(points, 32, balanced_tree=False).query(np.argwhere(near)[:, ::-1], eps=0.02)[0]
    distances[near > 0] = np.minimum(found, MAX_DISTANCE_PX)
    return np.where(inside, distances, -distances)


def _random_cut(rng: np.random.Generator) -> list[np.ndarray]:
    """The rings of a 3 x 4 part of a puzzle, row by row and one unit apart, from a die of any style."""
    tab = USUAL_TAB * np.exp(rng.normal(0.07, 0.15) + rng.normal(0, 0.12, len(USUAL_TAB)))
    tab[0], tab[2] = min(tab[0] * rng.uniform(0.9, 1.3), 0.9 * tab[1]), min(tab[2] * rng.uniform(0.9, 1.7), tab[3] / 2)
    tab[1], tab[3], tab[6] = min(tab[1], 0.44), min(tab[3], 0.38), rng.uniform(-0.02, 0.11)
    waves = rng.uniform(2, 6.5, 4) * np.exp(2j * np.pi * rng.random(4))
    swings = rng.uniform(0, 0.22) * np.exp(2j * np.pi * rng.random(4)) / np.abs(waves)
    phases, aspect, rounding = 7 * rng.random(4), np.exp(rng.normal(0, 0.1)), 0.3 + 4 * rng.random() ** 3
    kerf = rng.uniform(0, 0.004)
    rings = []
    for piece in cut_puzzle(4, 5, rng, 1.0, tab).pieces:
        if piece.row < 3 and piece.col < 4:
            ring = as_curve(piece.outline_mm)
            inwards = np.clip(np.minimum(ring.real, ring.imag) * 2, 0, 1)  # The border stays straight.
            ring = ring + inwards * (np.sin((ring[:, None] * waves).real + phases) @ swings)
            points = resample(as_points(ring) * (aspect, 1 / aspect), 400, closed=True)
            points = gaussian_filter1d(points, rounding, axis=0, mode="wrap")
            rings.append(as_curve(points - kerf * outward_normals(points)))
    return rings


def _scattered(rng: np.random.Generator, size_px: int, piece_px: float, joined_share: float) -> list[LyingPiece]:
    """Loose pieces, of which some touch and some are joined."""
    rings = [ring * piece_px for ring in _random_cut(rng)]
    groups = [[index] for index in rng.permutation(len(rings))[: rng.integers(4, 11)]]
    if rng.random() < joined_share:
        joined = [[5, 6], [1, 5], [5, 6, 7], [1, 5, 6], [5, 6, 9, 10], [0, 1]]
        groups = [joined[k] for k in rng.choice(len(joined), 2)] + groups
    pieces, taken = [], shapely.Polygon()
    for group in groups:
        centre = np.mean([rings[index].mean() for index in group])
        outline = shapely.union_all([shapely.Polygon(as_points(rings[k][::3] - centre)).buffer(0) for k in group])
        for _ in range(12):
            turn, place = np.exp(2j * np.pi * rng.random()), complex(*rng.uniform(0, size_px, 2))
            if not taken.intersects(_moved(outline, turn, place)):
                step = 0.012 * piece_px * np.exp(2j * np.pi * rng.random())
                for _ in range(40 * (rng.random() < 0.3)):
                    place += step * (not taken.intersects(_moved(outline, turn, place + step)))
                taken = taken.union(_moved(outline, turn, place))
                shapely.prepare(taken)
                a = PICTURE_PIECE_PX / piece_px * np.exp(2j * np.pi * rng.random())
                to_picture = a, complex(*rng.uniform(0.1, 0.9, 2)) * PICTURE_PX - a * place
                pieces += [LyingPiece((rings[index] - centre) * turn + place, to_picture) for index in group]
                break
    return pieces


def _moved(outline: shapely.Geometry, turn: complex, place: complex) -> shapely.Geometry:
    return shapely.transform(outline, lambda points: as_points(as_curve(points) * turn + place))


def _reprinted(rng: np.random.Generator, picture: np.ndarray, conditions: Conditions) -> np.ndarray:
    """The picture in other colours, often with patches close to the surface's. Sometimes it is blank card."""
    muting = rng.uniform(0, 0.8) * (rng.random() < 0.5)
    colours = cv2.transform(picture, (1 - muting) * np.eye(3)[rng.permutation(3)] + muting / 3).astype(np.float32)
    kind = rng.random()
    if kind < 0.12:
        card = np.array(CARDS[rng.integers(len(CARDS))]) * rng.uniform(0.5, 1.3)
        if np.abs(card - conditions.surface).max() < 0.1:
            card = (card + 0.3) % 1
        colours = 0.12 * rng.random() ** 3 * (colours - 128) + np.float32(255 * card)
    elif kind < 0.27:
        colours *= rng.uniform(0.2, 0.6)
    elif kind < 0.7:
        shade = rng.normal(1, 0.12) if rng.random() < 0.65 else rng.uniform(0.2, 0.8)
        alike = np.float32(255 * (np.array(conditions.surface) * shade + rng.normal(0, 0.025, 3)))
        if rng.random() < 0.5:
            region = fractal_noise(rng, picture.shape[:2], rng.uniform(50, 150), 0.4) - rng.uniform(0.3, 1)
        else:
            region = (rng.uniform(30, 70) - cv2.absdiff(picture[..., 0], np.float64([rng.uniform(0, 255)]))) / 100
        colours = blend(colours, rng.uniform(0, 0.25) * (colours - 128) + alike, np.clip(20 * region, 0, 1))
    return cv2.convertScaleAbs(np.maximum(colours, 0))


def random_conditions(rng: np.random.Generator) -> Conditions:
    def direction() -> complex:
        return complex(np.exp(2j * np.pi * rng.random()))

    kind = rng.random()
    if kind < 0.2:
        surface = rng.uniform(0, 0.2) * rng.random() + rng.uniform(0, 0.02, 3)
    elif kind < 0.4:
        surface = rng.uniform(0.7, 1.03) + rng.normal(0, 0.025, 3)
    elif kind < 0.6:
        surface = rng.uniform(0.25, 0.75) * (1 + rng.uniform(0, 0.25) * np.array([-1, 0, 0.8]))
    else:
        surface = 0.1 + 0.85 * random_colours(rng, 1)[0]
    scanned, lamp = rng.random() < 0.25, direction()
    wall = np.array(CARDS[rng.choice(len(CARDS), p=[0.35, 0.25, 0.15, 0.15, 0.05, 0.05])]) * rng.uniform(0.35, 1.25)
    wall += rng.uniform(0, 0.35) * (surface - wall)
    shadows = [Shadow(0j, 0.005 + 0.06 * rng.random() ** 2, tuple(rng.uniform(0, 0.5) * rng.uniform(0.9, 1.1, 3)))]
    for index in range(rng.choice(3, p=[0.15, 0.6, 0.25])):
        offset = (direction() if index else -lamp) * rng.uniform(0.08, 0.35) ** 2
        depth = rng.uniform(0.1, 0.5 if index else 0.8) * rng.uniform(0.88, 1.12, 3)
        shadows.append(Shadow(offset, 0.002 + abs(offset) * rng.uniform(0, 0.7), tuple(depth.tolist())))
    return Conditions(
        surface=tuple(surface.tolist()),
        surface_grain=0.004 + 0.14 * rng.random() ** 3,
        grain_size=0.008 * 25 ** (rng.random() ** 2),
        grain_stretch=rng.uniform(2, 20) if rng.random() < 0.15 else 1.0,
        wall=tuple(wall.tolist()),
        lean=direction() * rng.uniform(0, 0.012 if scanned else 0.05),
        parallax=0 if scanned else rng.uniform(0, 0.015),
        flare=rng.uniform(0.002, 0.007) * (rng.random() < 0.25),
        shadows=tuple(shadows),
        bevel=rng.uniform(0.005, 0.028),
        light=lamp * rng.uniform(0.02, 0.55),
        glint=rng.random() ** 2,
        rim=float(np.clip(rng.normal(-0.05, 0.3), -0.8, 0.7)),
        seam=rng.uniform(0.2, 0.9),
        print_grain=0.1 * rng.random() ** 2,
        falloff=0.5 * rng.random() ** 2,
        blur=0.002 + 0.011 * rng.random() ** 2,
        fringe_px=direction() * 0.8 * rng.random() ** 3,
        noise=0.002 + 0.03 * rng.random() ** 3,
        sharpening=1.8 * rng.random() ** 2,
        jpeg_quality=int(rng.integers(55, 98)),
    )
