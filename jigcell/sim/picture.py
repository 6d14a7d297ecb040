"""Generates pictures to print on puzzles: layers of texture, with plain sky and near-black and near-white areas."""

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.sim.raster import Canvas

_LAYERS = 5
_MAX_LEAVES = 6000


def generate_picture(
    rng: np.random.Generator, height: int, width: int, piece_px: float = 100.0, sky_share: float = 0.15
) -> NDArray[np.uint8]:
    """A BGR picture whose details suit pieces of `piece_px` across. About `sky_share` of it, at the top, is plain."""
    shape = (height, width)
    styles = (_clouds, _leaves, _cartoon, _streaks, _stripes)
    picture = _leaves(rng, shape, piece_px)
    for layer in range(_LAYERS):
        texture = styles[rng.integers(len(styles))](rng, shape, piece_px)
        if layer == _LAYERS - 2:
            texture *= rng.uniform(0.08, 0.25)
        elif layer == _LAYERS - 1:
            texture = 1 - (1 - texture) * rng.uniform(0.08, 0.25)
        region = fractal_noise(rng, shape, piece_px * rng.uniform(1, 3), 0.45) - (0.5 + 0.17 * layer)
        picture = blend(picture, texture, np.clip(region * rng.choice([5, 30, 100]), 0, 1))
    depth = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    skyline = sky_share * (1 + 0.3 * fractal_noise(rng, shape, 2 * piece_px, 0.5)) - depth
    sky = np.array([0.9, 0.65, 0.4], np.float32) + 0.4 * depth[..., None] * np.ones((width, 3), np.float32)
    picture = blend(picture, sky, np.clip(skyline * height, 0, 1))
    return np.asarray(cv2.convertScaleAbs(picture.clip(0, 1), alpha=255), np.uint8)


def with_patches(
    picture: NDArray[np.uint8], colour: tuple[int, int, int], rng: np.random.Generator, piece_px: float
) -> NDArray[np.uint8]:
    """The picture with about a tenth of it, in patches of up to a piece's size, within a few levels of that colour."""
    shape = picture.shape[0], picture.shape[1]
    near = cv2.addWeighted(picture, 0.12, np.full_like(picture, colour), 0.88, 0)
    weights = np.clip(20 * (fractal_noise(rng, shape, 0.8 * piece_px, 0.4) - 1.1), 0, 1)
    return np.asarray(cv2.blendLinear(picture, near, 1 - weights, weights), np.uint8)


def blend(under: Canvas, over: Canvas, alpha: NDArray[np.floating]) -> Canvas:
    """`over` laid on `under`, with an opacity for each pixel."""
    weights = alpha.astype(np.float32)
    return np.asarray(cv2.blendLinear(under, np.asarray(over, np.float32), 1 - weights, weights), np.float32)


def fractal_noise(rng: np.random.Generator, shape: tuple[int, int], scale_px: float, persistence: float) -> Canvas:
    """Noise of about unit variance. Each octave is half the size of the last, and `persistence` times as strong."""
    scales_px = scale_px / 2.0 ** np.arange(max(1, min(6, int(np.log2(max(scale_px, 1))))))
    total = np.zeros((2, 2), np.float32)
    for octave, cell_px in enumerate(scales_px):
        cells = (int(shape[0] / cell_px) + 2, int(shape[1] / cell_px) + 2)
        total = np.asarray(cv2.resize(total, cells[::-1], interpolation=cv2.INTER_CUBIC), np.float32)
        total += persistence**octave * rng.standard_normal(cells, np.float32)
    total /= np.linalg.norm(persistence ** np.arange(len(scales_px)))
    return np.asarray(cv2.resize(total, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def random_colours(rng: np.random.Generator, count: int) -> Canvas:
    """(count, 3): BGR colours of any hue, from vivid to grey."""
    vivid = rng.beta(0.7, 0.7, (count, 3))
    return np.asarray(vivid + rng.beta(0.8, 1.4, (count, 1)) * (rng.random((count, 1)) - vivid), np.float32)


def _through_palette(rng: np.random.Generator, field: Canvas, count: int, banded: bool = False) -> Canvas:
    """Colour a field of unit variance by a random colour map."""
    ramp = cv2.resize(
        random_colours(rng, count)[None], (256, 1), interpolation=cv2.INTER_NEAREST if banded else cv2.INTER_LINEAR
    )
    levels = cv2.convertScaleAbs(np.maximum(field + 2.5, 0), alpha=51)
    return np.asarray(cv2.LUT(cv2.merge([levels] * 3), ramp), np.float32)


def _clouds(rng: np.random.Generator, shape: tuple[int, int], piece_px: float) -> Canvas:
    field = fractal_noise(rng, shape, piece_px * rng.uniform(0.3, 2), rng.uniform(0.35, 0.85))
    return _through_palette(rng, field, int(rng.integers(2, 8)), banded=rng.random() < 0.25)


def _leaves(rng: np.random.Generator, shape: tuple[int, int], piece_px: float, ink_px: int = 0) -> Canvas:
    """The dead leaves model: overlapping shapes of all sizes, which has the statistics of natural pictures."""
    palette = 255 * random_colours(rng, int(rng.integers(4, 16)))
    canvas = np.full((*shape, 3), palette[0], np.uint8)
    smallest_px = piece_px * rng.uniform(0.12 if ink_px else 0.03, 0.3)
    count = min(_MAX_LEAVES, 8 + int(0.12 * shape[0] * shape[1] / smallest_px**2))
    radii_px = np.minimum(smallest_px / np.sqrt(rng.uniform(1e-4, 1, count)), 2 * piece_px)
    colours = (palette[rng.integers(len(palette), size=count)] + rng.normal(0, 14, (count, 1))).clip(0, 255).tolist()
    ink = (10, 10, 10) if rng.random() < 0.75 else (245, 245, 245)
    centres = rng.random((count, 2)) @ [shape[1], 1j * shape[0]]
    for centre, radius_px, colour in zip(centres, np.sort(radii_px)[::-1], colours, strict=True):
        angles = np.linspace(0, 2 * np.pi, 32, endpoint=False) if rng.random() < 0.6 else np.sort(7 * rng.random(4))
        leaf = np.cos(angles) + 1j * rng.uniform(0.1, 1) * np.sin(angles)
        ring = centre + 1.5 * radius_px * leaf * np.exp(7j * rng.random())
        polygon = np.stack([ring.real, ring.imag], axis=1).astype(np.int32)
        cv2.fillPoly(canvas, [polygon], colour, cv2.LINE_AA)
        if ink_px:
            cv2.polylines(canvas, [polygon], True, ink, ink_px, cv2.LINE_AA)
    shading = 1 + rng.uniform(0, 0.2) * fractal_noise(rng, shape, piece_px / 2, rng.uniform(0.4, 0.9))
    blurred = cv2.GaussianBlur(canvas, (0, 0), 0.4 + piece_px * 0.015 * rng.random() ** 3)
    return np.asarray(blurred * (shading / 255)[..., None], np.float32)


def _cartoon(rng: np.random.Generator, shape: tuple[int, int], piece_px: float) -> Canvas:
    return _leaves(rng, shape, piece_px, ink_px=1 + int(piece_px * 0.06 * rng.random() ** 2))


def _streaks(rng: np.random.Generator, shape: tuple[int, int], piece_px: float) -> Canvas:
    """Like fur, grass or brush strokes."""
    across = fractal_noise(rng, (64, 1024), rng.uniform(4, 30), rng.uniform(0.5, 0.9))
    x, y = _flow(rng, shape, piece_px) * (150 / piece_px), _flow(rng, shape, piece_px) * (8 / piece_px)
    field = cv2.remap(across, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return _through_palette(rng, np.asarray(field, np.float32), int(rng.integers(2, 5)))


def _stripes(rng: np.random.Generator, shape: tuple[int, int], piece_px: float) -> Canvas:
    """Stripes, or dots where two sets of them cross."""
    frequency = rng.uniform(6, 50) / piece_px
    waves = sum(np.sin(frequency * _flow(rng, shape, piece_px)) for _ in range(rng.integers(1, 3)))
    return _through_palette(rng, np.asarray(2 * waves, np.float32), int(rng.integers(2, 5)), banded=True)


def _flow(rng: np.random.Generator, shape: tuple[int, int], piece_px: float) -> Canvas:
    """Each pixel's distance along a random direction, bent by smooth noise."""
    angle = rng.uniform(0, 2 * np.pi)
    rows, cols = np.arange(shape[0], dtype=np.float32)[:, None], np.arange(shape[1], dtype=np.float32)
    bend = rng.uniform(0, 0.6) * piece_px * fractal_noise(rng, shape, 2 * piece_px, 0.25)
    return np.asarray(float(np.cos(angle)) * cols + float(np.sin(angle)) * rows + bend, np.float32)
