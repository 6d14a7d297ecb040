"""Renders photos of printed cardboard pieces, with the card's walls, shadows, glints and a camera's faults."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve, as_curve, centroid
from jigcell.sim.cut import Cut
from jigcell.sim.picture import blend, fractal_noise
from jigcell.sim.raster import Canvas, blurred, coverage, facing, shifted, tinted

Colour = tuple[float, float, float]
"""BGR, from 0 to 1."""


@dataclass(frozen=True)
class Shadow:
    offset: complex = -0.03 + 0.01j
    softness: float = 0.008
    depth: Colour = (0.4, 0.38, 0.4)
    """The share of each channel's light that is lost."""


@dataclass(frozen=True)
class Conditions:
    """Lengths are in piece sizes, unless they are named as pixels. The defaults resemble a phone over mint card."""

    surface: Colour = (0.68, 0.72, 0.6)
    surface_grain: float = 0.01
    """The standard deviation of the surface's brightness, as a share of it."""
    grain_size: float = 0.02
    grain_stretch: float = 1.0
    """Above 1, the grain is streaked like wood."""
    wall: Colour = (0.42, 0.44, 0.47)
    lean: complex = 0j
    """How far the foot of a wall shows beyond the face, in the middle of the photo."""
    parallax: float = 0.035
    """The same towards the middle of the photo, for a piece in its corner."""
    flare: float = 0.0
    """How far the foot of a wall shows all round."""
    shadows: tuple[Shadow, ...] = (Shadow(), Shadow(0j, 0.015, (0.15, 0.15, 0.15)))
    bevel: float = 0.015
    """The width of the rounded edge that the die leaves."""
    light: complex = 0.25 - 0.1j
    """The direction towards the lamp. Its length is the change in the bevel's brightness."""
    glint: float = 0.5
    rim: float = 0.05
    """How much the edge of the print is worn to white, or if negative, darkened."""
    seam: float = 0.5
    """The darkness of the line between pieces that are joined."""
    print_grain: float = 0.02
    falloff: float = 0.2
    """The share of the light that is lost at the dimmest part of the photo."""
    blur: float = 0.005
    fringe_px: complex = 0j
    """The shift of the blue channel, and the opposite shift of the red."""
    noise: float = 0.008
    sharpening: float = 0.5
    jpeg_quality: int = 90


USUAL_CONDITIONS = Conditions()


@dataclass(frozen=True, eq=False)
class LyingPiece:
    ring_px: Curve
    """The outline of the face in the photo, clockwise as displayed."""
    to_picture: tuple[complex, complex]
    """The point z of the photo shows the point a * z + b of the picture."""


@dataclass(frozen=True, eq=False)
class RenderedPhoto:
    image: NDArray[np.uint8]
    pieces: list[int]
    """Indices into the cut's pieces."""
    rings_px: list[Curve]
    """Their true outlines."""
    turns: list[complex]
    """How each is turned from the way it lies in the picture."""


def photograph(
    cut: Cut,
    picture: NDArray[np.uint8],
    rng: np.random.Generator,
    piece_px: float = 120.0,
    per_photo: int = 48,
    conditions: Conditions = USUAL_CONDITIONS,
) -> list[RenderedPhoto]:
    """Print the picture over the whole cut, and photograph the pieces, shuffled and turned, in loose rows."""
    width_mm, height_mm = cut.size_mm
    px_per_mm = piece_px / np.sqrt(width_mm * height_mm / len(cut.pieces))
    size_px = round(width_mm * px_per_mm), round(height_mm * px_per_mm)
    printed = np.asarray(cv2.resize(picture, size_px, interpolation=cv2.INTER_AREA), np.uint8)
    origin = np.vstack([piece.outline_mm for piece in cut.pieces]).min(axis=0)
    outlines = [(piece.outline_mm - origin) * px_per_mm for piece in cut.pieces]
    centres = [complex(*centroid(outline)) for outline in outlines]
    rings = [as_curve(outline) - centre for outline, centre in zip(outlines, centres, strict=True)]
    pitch_px = 2 * max(np.abs(ring).max() for ring in rings) + 0.1 * piece_px
    order, photos = rng.permutation(len(rings)).tolist(), []
    for pieces in (order[start : start + per_photo] for start in range(0, len(order), per_photo)):
        across = int(np.ceil(np.sqrt(1.3 * len(pieces))))
        shape = round((-(-len(pieces) // across) + 0.4) * pitch_px), round((across + 0.4) * pitch_px)
        turns, lying = np.exp(2j * np.pi * rng.random(len(pieces))).tolist(), []
        for index, (piece, turn) in enumerate(zip(pieces, turns, strict=True)):
            place = pitch_px * complex(index % across + 0.7, index // across + 0.7)
            lying.append(LyingPiece(rings[piece] * turn + place, (1 / turn, centres[piece] - place / turn)))
        image, _ = render(lying, printed, shape, piece_px, conditions, rng)
        photos.append(RenderedPhoto(image, pieces, [each.ring_px for each in lying], turns))
    return photos


def render(
    pieces: Sequence[LyingPiece],
    picture: NDArray[np.uint8],
    shape: tuple[int, int],
    piece_px: float,
    conditions: Conditions,
    rng: np.random.Generator,
) -> tuple[NDArray[np.uint8], Canvas]:
    """A BGR photo of this height and width, and the colour that its surface would have if it were bare and smooth."""
    rings = [piece.ring_px for piece in pieces]
    face = cover(rings, shape)
    body = _body(rings, face, piece_px, conditions)
    scene = _surface(shape, piece_px, conditions, rng)
    for shadow in conditions.shadows:
        steps = int(abs(shadow.offset) / 0.02) + 1
        swept = np.max([shifted(body, shadow.offset * piece_px * (k + 1) / steps) for k in range(steps)], axis=0)
        darkness = blurred(swept, shadow.softness * piece_px)
        scene *= cv2.merge([1 - depth * darkness for depth in shadow.depth])
    shade = 1 + 1.5 * facing(blurred(body, 0.015 * piece_px), conditions.light, 0.015 * piece_px)
    shade *= 1 + 0.07 * fractal_noise(rng, shape, 0.06 * piece_px, 0.8)
    scene = blend(scene, tinted(shade, conditions.wall), body)
    scene = blend(scene, _faces(pieces, picture, face, piece_px, conditions, rng), face)
    light = fractal_noise(rng, shape, max(*shape, 2 * piece_px), 0.3)
    light = 1 - conditions.falloff * (light - light.min()) / np.ptp(light)
    return _through_camera(scene * light[..., None], piece_px, conditions, rng), tinted(light, conditions.surface)


def cover(rings: Sequence[Curve], shape: tuple[int, int]) -> Canvas:
    """How much of each pixel the rings cover."""
    return coverage([ring[::-1] for ring in rings], [1.0] * len(rings), shape[1], shape[0]).clip(0, 1)


def _body(rings: Sequence[Curve], face: Canvas, piece_px: float, conditions: Conditions) -> Canvas:
    """The cover of the faces and the walls together. The faces hide the walls that lean away from the lens."""
    middle = complex(*face.shape[::-1]) / 2
    feet = [piece_px * (conditions.lean + conditions.parallax * (middle - ring) / abs(middle)) for ring in rings]
    body = face
    for depth in (1 / 3, 2 / 3, 1):
        layer = [ring + depth * foot for ring, foot in zip(rings, feet, strict=True)]
        body = np.maximum(body, cover(layer, (face.shape[0], face.shape[1])))
    if not conditions.flare:
        return body
    return np.asarray(np.clip(2.5 * blurred(body, conditions.flare * piece_px), body, 1), np.float32)


def _surface(shape: tuple[int, int], piece_px: float, conditions: Conditions, rng: np.random.Generator) -> Canvas:
    squeezed = (shape[0], max(2, round(shape[1] / conditions.grain_stretch)))
    grain = cv2.resize(fractal_noise(rng, squeezed, max(1.0, conditions.grain_size * piece_px), 0.9), shape[::-1])
    surface = tinted(np.asarray(1 + conditions.surface_grain * grain, np.float32), conditions.surface)
    # Dust, fibres and creases.
    marks = np.zeros(shape, np.uint8)
    for _ in range(rng.poisson(0.8 * shape[0] * shape[1] / piece_px**2)):
        start, reach = rng.random(2) * shape[::-1], rng.normal(0, piece_px * 0.01 / rng.uniform(0.005, 1), 2)
        ends = start.astype(int).tolist(), (start + reach).astype(int).tolist()
        strength = int(255 * rng.random() ** 2 / (1 + 6 * np.linalg.norm(reach) / piece_px))
        cv2.line(marks, *ends, strength, int(rng.integers(1, 2 + int(piece_px / 70))), cv2.LINE_AA)
    return blend(surface, np.full_like(surface, rng.uniform(0.1, 1)), marks / np.float32(300))


def _faces(
    pieces: Sequence[LyingPiece],
    picture: NDArray[np.uint8],
    face: Canvas,
    piece_px: float,
    conditions: Conditions,
    rng: np.random.Generator,
) -> Canvas:
    """The print on each piece, shaded and glinting where its edge is rounded."""
    height, width = face.shape
    printed, lines = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)
    for piece in pieces:
        _paint(printed, piece, picture)
        polygon = np.rint(16 * np.stack([piece.ring_px.real, piece.ring_px.imag], axis=1)).astype(np.int32)
        cv2.polylines(lines, [polygon], True, 255, 1, cv2.LINE_AA, shift=4)
    seams = lines / np.float32(255) * np.clip(8 * blurred(face, 1.2) - 6.5, 0, 1)
    bevel_px = max(0.7, conditions.bevel * piece_px)
    relief = blurred(face - 0.6 * conditions.seam * bevel_px * seams, bevel_px)
    wear = fractal_noise(rng, (height, width), 0.12 * piece_px, 0.8)
    shade = 1 + facing(relief, conditions.light, bevel_px) - conditions.seam * seams
    shade += conditions.print_grain * fractal_noise(rng, (height, width), max(1.0, 0.012 * piece_px), 1.0)
    rim = np.clip(2.2 * (1 - blurred(face, bevel_px / 2)) * (1 + 0.3 * wear), 0, 1)
    shade *= 1 + min(conditions.rim, 0) * rim
    towards_lamp = facing(relief, conditions.light / (abs(conditions.light) + 1e-9), bevel_px)
    glints = conditions.glint * np.exp(-np.square((towards_lamp - 0.75) / 0.2)) * np.clip(0.5 + 0.6 * wear, 0, 1.5)
    colours = np.asarray(printed * (shade / 255)[..., None], np.float32)
    return blend(colours, np.ones_like(colours), np.clip(glints + max(conditions.rim, 0) * rim, 0, 1))


def _paint(printed: NDArray[np.uint8], piece: LyingPiece, picture: NDArray[np.uint8]) -> None:
    """Paint a piece's print, and a pixel more all round for the blending of its edge."""
    points = np.stack([piece.ring_px.real, piece.ring_px.imag], axis=1)
    left, top = np.maximum(points.min(axis=0).astype(int) - 2, 0)
    window = printed[top : max(0, int(points[:, 1].max()) + 4), left : max(0, int(points[:, 0].max()) + 4)]
    if not window.size:
        return
    a, b = piece.to_picture
    b += a * complex(left, top)
    matrix = np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part = cv2.warpAffine(picture, matrix, window.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)
    inside = cv2.fillPoly(np.zeros(window.shape[:2], np.uint8), [np.rint(points - (left, top)).astype(np.int32)], 1)
    np.copyto(window, part, where=cv2.dilate(inside, np.ones((3, 3), np.uint8))[..., None] > 0)


def _through_camera(
    scene: Canvas, piece_px: float, conditions: Conditions, rng: np.random.Generator
) -> NDArray[np.uint8]:
    blue, green, red = (np.asarray(c, np.float32) for c in cv2.split(blurred(scene, conditions.blur * piece_px)))
    noise = conditions.noise * rng.standard_normal(green.shape, np.float32)
    channels = shifted(blue, conditions.fringe_px), green, shifted(red, -conditions.fringe_px)
    image = cv2.merge([channel + np.roll(noise, 37 * k, axis=0) / 2 + noise for k, channel in enumerate(channels)])
    halo = blurred(np.asarray(image, np.float32), max(1.0, 2 * conditions.blur * piece_px))
    image = cv2.addWeighted(
        image, 255 * (1 + conditions.sharpening), halo, -255 * conditions.sharpening, 0, dtype=cv2.CV_8U
    )
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, conditions.jpeg_quality])[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
