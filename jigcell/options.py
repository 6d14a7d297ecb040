"""The choices that matching, solving and the cell offer, kept apart so that `--help` need not load NumPy."""

from dataclasses import dataclass
from enum import StrEnum


class Metric(StrEnum):
    AUTO = "auto"
    """All the cues together, with weights learned from the puzzle's own sure joins."""
    SHAPE = "shape"
    """The Schwartz-Sharir distance, refined by point-to-line ICP."""
    XOR = "xor"
    """The area of gap and overlap."""
    COLOUR = "colour"
    """Continuity of the picture, among sides of about the right shape. Blank pieces fall back on shape."""


class Strategy(StrEnum):
    BEAM = "beam"
    """The frame as a TSP, beam search of the interior, then large neighbourhood search."""
    ROWS = "rows"
    """A baseline: greedily, row by row from a corner."""
    INWARD = "inward"
    """A baseline: greedily, inwards from the corners."""


class PolicyName(StrEnum):
    BELIEFS = "beliefs"
    """Keep a probability for each piece in each slot, and make the test that gains most."""
    FRAME_FIRST = "frame-first"
    """The paper's loop: build one layout, frame first, and solve it again after each incorrect verdict."""


@dataclass(frozen=True)
class BoxHints:
    """What the box says about the puzzle. The solver treats both as hints, which the pieces can overrule."""

    size: tuple[int, int] | None = None
    """Rows and columns, in either order."""
    pieces: int | None = None
    """The count, which a box often rounds: "500" may be 513."""


NO_HINTS = BoxHints()
MIN_BOX_PIECES = 4
