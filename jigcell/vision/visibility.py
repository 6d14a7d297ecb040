"""How well a piece's edge shows against a surface, and which colour of card would show it best."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jigcell.vision.piece import GUESSED_RELIABILITY, Piece
from jigcell.vision.raster import Float32Array

Lab = tuple[float, float, float]

# All assumed.
CARDS: dict[str, Lab] = {
    "black": (12, 0, 0),
    "white": (88, 0, 2),
    "green": (60, -48, 38),
    "blue": (48, 5, -48),
    "pink": (60, 55, -5),
    "red": (45, 60, 38),
    "orange": (65, 38, 62),
    "yellow": (83, -3, 75),
}
"""Craft card, as a phone shows it. The first that is good enough is chosen."""
MIN_CONTRAST = 12.0
"""Print that is nearer to the surface's colour, in CIELAB units, may be taken for surface."""
MAX_HIDDEN_SHARE = 0.08
"""An outline is spoiled if more of it is camouflaged or unreliable. That is about the length of one tab."""
_LIGHTNESS_WEIGHT = 0.6
"""Lightness counts for less than hue, since shadows and glints change it too."""
_AMPLE_CONTRAST = 25.0
_NEGLIGIBLE_RISK = 0.015
"""About the share of the edges that may be hidden on one card and not on the best."""


def contrast(colours: Float32Array, surface: Lab) -> Float32Array:
    return np.asarray(np.linalg.norm((colours - surface) * (_LIGHTNESS_WEIGHT, 1, 1), axis=-1), np.float32)


def camouflaged(piece: Piece, surface: Lab | None) -> NDArray[np.bool_]:
    """The outline points at which the print has about the surface's colour."""
    if piece.colours is None or surface is None:
        return np.zeros(len(piece.outline), np.bool_)
    return contrast(piece.colours, surface) < MIN_CONTRAST


def unreliable(piece: Piece) -> NDArray[np.bool_]:
    """The outline points that were guessed more than seen."""
    if piece.reliability is None:
        return np.zeros(len(piece.outline), np.bool_)
    return piece.reliability < GUESSED_RELIABILITY


def is_spoiled(piece: Piece, surface: Lab | None) -> bool:
    return bool(np.mean(camouflaged(piece, surface) | unreliable(piece)) > MAX_HIDDEN_SHARE)


def best_card(colours: Float32Array, failed: Sequence[Lab]) -> str:
    """The card that is furthest from these (n, 3) edge colours, and from the surfaces that `failed` to show them.

    Print of a failed surface's colour is missing from `colours`, because the outline went round it.
    """

    def risk(card: Lab) -> float:
        groups = (np.asarray(group, np.float32) for group in (colours, failed) if len(group))
        return sum(float(np.exp(-((contrast(group, card) / _AMPLE_CONTRAST) ** 2)).mean()) for group in groups)

    least = min(map(risk, CARDS.values()))
    return next(name for name, card in CARDS.items() if risk(card) < least + _NEGLIGIBLE_RISK)
