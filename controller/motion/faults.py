"""What can go wrong in a pick-and-place. docs/cell.md says how each is detected and mended."""

from enum import StrEnum


class Fault(StrEnum):
    MISSED_PICK = "missed pick"
    SLIP = "slip"
    DROP = "drop"
    STUCK = "stuck on the nozzle"
    NEIGHBOUR_MOVED = "neighbour moved"
    FALSE_HEIGHT = "false height"
    LOST_STEPS = "lost steps"
    BAD_FRAME = "bad frame"
    RIG = "rig fault"
    TOUCHING = "touching pieces"


class Mishap(Exception):
    """The table is not as the cell believed. The message says what was noticed, in a few words."""


class Explained(Mishap):
    """The piece on the nozzle is not to blame, and the cause has been noted."""
