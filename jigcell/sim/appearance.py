"""How a simulated world looks: the mat, the print, and whether the card has real edges."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Mat = Literal["black", "white", "green", "blue", "pink"]
MAT_COLOURS: dict[Mat, tuple[int, int, int]] = {
    "black": (42, 42, 42),
    "white": (230, 233, 233),
    "green": (78, 132, 58),
    "blue": (155, 92, 48),
    "pink": (178, 152, 226),
}
"""BGR under full light. Assumed, to resemble felt."""


@dataclass(frozen=True, eq=False)
class Appearance:
    """The default is the ideal world's."""

    mat: Mat = "black"
    picture: Literal["none", "generated"] | NDArray[np.uint8] = "none"
    """An array is BGR."""
    card_edges: bool = False
    """Whether pieces have walls, shadows and a rounded edge that glints."""

    @property
    def is_blank(self) -> bool:
        return isinstance(self.picture, str) and self.picture == "none"

    @property
    def is_grey(self) -> bool:
        return self.mat == "black" and self.is_blank and not self.card_edges
