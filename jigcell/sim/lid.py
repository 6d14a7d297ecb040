"""Renders a phone photo of a puzzle's box: tilted, in other light, and with a margin, a logo and a table."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.sim.picture import fractal_noise, random_colours


@dataclass(frozen=True)
class LidView:
    """Lengths are shares of the picture's."""

    quarter_turns: int = 0
    """Clockwise."""
    roll_deg: float = 0.0
    tilt_deg: float = 0.0
    """Between the camera's axis and the lid's normal."""
    field: float = 1.1
    """How much the photo spans. Under 1, it crops the picture."""
    margin: float = 0.06
    logo: float = 0.0
    """The share of the picture's area that a logo covers."""
    light: float = 0.3
    """The strength of the colour cast, the change of gamma, the shading and the glare."""
    width_px: int = 1600


def photograph_lid(picture: NDArray[np.uint8], view: LidView, rng: np.random.Generator) -> NDArray[np.uint8]:
    """A BGR photo of a box that has this picture on its lid."""
    factor = min(1.0, view.width_px / view.field / picture.shape[1])
    lid = np.asarray(cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), np.uint8)
    height, width = lid.shape[:2]
    box, ink, table = (255 * random_colours(rng, 3)).tolist()
    if view.logo:
        size = np.sqrt(view.logo) * np.array([1.3 * width, height / 1.3])
        left, top = (rng.random(2) * ([width, height] - size)).astype(int).tolist()
        cv2.rectangle(lid, (left, top), (left + int(size[0]), top + int(size[1])), box, cv2.FILLED)
        at = left + int(size[0] / 12), top + int(0.7 * size[1])
        cv2.putText(lid, "PUZZLE", at, cv2.FONT_HERSHEY_DUPLEX, size[0] / 140, ink, 1 + int(size[0] / 50), cv2.LINE_AA)
    margin = round(view.margin * height)
    boxed = cv2.copyMakeBorder(lid, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=box)
    shape = round(view.width_px * height / width), view.width_px
    scene = np.float32(table) * (1 + 0.1 * fractal_noise(rng, shape, 60, 0.8))[..., None]
    homography = _homography(boxed.shape[:2], shape, view.width_px / view.field / width, view, rng)
    cv2.warpPerspective(boxed.astype(np.float32), homography, shape[::-1], scene, borderMode=cv2.BORDER_TRANSPARENT)

    shading, glare = (fractal_noise(rng, shape, view.width_px, 0.3)[..., None] for _ in range(2))
    levels = (scene.clip(0, 255) / 255) ** np.exp(view.light * rng.uniform(-1, 1))
    levels *= (1 - view.light * rng.random(3)) * np.exp(0.4 * view.light * shading)
    levels += view.light * (1 - levels) * (glare - 0.7).clip(0, 1)
    blurred = cv2.GaussianBlur(np.asarray(255 * levels, np.float32), (0, 0), 1.0)
    photo = (blurred + 3 * rng.standard_normal(blurred.shape, np.float32)).clip(0, 255).astype(np.uint8)
    return np.ascontiguousarray(np.rot90(photo, -view.quarter_turns))


def _homography(
    lid: tuple[int, ...], photo: tuple[int, int], scale: float, view: LidView, rng: np.random.Generator
) -> NDArray[np.float64]:
    """From the lid's pixels to the photo's, through a phone's wide lens."""
    focal_px, bearing = 0.9 * photo[1], rng.uniform(0, 2 * np.pi)
    tilt = cv2.Rodrigues(np.radians(view.tilt_deg) * np.array([np.cos(bearing), np.sin(bearing), 0]))[0]
    rotation = cv2.Rodrigues(np.array([0, 0, np.radians(view.roll_deg)]))[0] @ tilt
    centring = np.array([[scale, 0, -scale * lid[1] / 2], [0, scale, -scale * lid[0] / 2], [0, 0, 1]])
    camera = np.array([[focal_px, 0, photo[1] / 2], [0, focal_px, photo[0] / 2], [0, 0, 1]])
    return np.asarray(camera @ np.column_stack([rotation[:, :2], [0, 0, focal_px]]) @ centring, np.float64)
