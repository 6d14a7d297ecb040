"""The choices that matching and solving offer, kept apart so that `--help` need not load NumPy."""

from enum import StrEnum


class Metric(StrEnum):
    AUTO = "auto"
    """All of the others, weighed by how well each tells these pieces' sure joins from their rivals."""
    SHAPE = "shape"
    """The Schwartz-Sharir distance, refined point to line."""
    XOR = "xor"
    """The area of gap and overlap."""
    COLOUR = "colour"
    """Continuity of the picture, among sides of about the right shape. Blank pieces fall back on shape."""


class Strategy(StrEnum):
    BEAM = "beam"
    """The frame, then a beam search of the interior, then repair."""
    ROWS = "rows"
    """A baseline: greedily, row by row from a corner."""
    INWARD = "inward"
    """A baseline: greedily, inwards from the corners."""
