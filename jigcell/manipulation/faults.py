"""What can go wrong in a pick-and-place. docs/cell.md says how each is detected and handled."""

from enum import StrEnum

from jigcell.drivers import Stopped


class Fault(StrEnum):
    MISSED_PICK = "missed pick"
    SLIP = "slip"
    DROP = "drop"
    STUCK = "stuck on the nozzle"
    NEIGHBOUR_MOVED = "neighbour moved"
    SECTION_MOVED = "section moved"
    FALSE_HEIGHT = "false height"
    LOST_STEPS = "lost steps"
    BAD_FRAME = "bad frame"
    RIG = "rig fault"
    STACK = "stack disturbed"
    TOUCHING = "touching pieces"
    NO_VACUUM = "no vacuum"
    FOREIGN_OBJECT = "foreign object"


class PlacementFault(Exception):
    """A pick or a placement failed in a way that the cell can recover from. The message says what was noticed."""


class HandledFault(PlacementFault):
    """A fault whose cause is already known, and is not the grip or the vacuum."""


class Blocked(PlacementFault):
    """The piece on the nozzle met something that is higher than a piece can be."""


class NeedsAttention(Stopped):
    """The cell has found a fault that only a person can fix. No piece is to blame, and the run can be resumed."""

    def __init__(self, fault: Fault, noticed: str, advice: str) -> None:
        super().__init__(f"{noticed[0].upper()}{noticed[1:]}. {advice}")
        self.fault, self.noticed = fault, noticed


class VacuumFailed(NeedsAttention):
    def __init__(self) -> None:
        super().__init__(
            Fault.NO_VACUUM,
            "the vacuum does not hold pieces: several in a row were not lifted, or fell off",
            "Check the vacuum pump, the hose and the cup. If they are sound, check the loose pieces for damage, "
            "and run jigcell calibrate.",
        )


class ForeignObjectFound(NeedsAttention):
    def __init__(self, point: complex, by_touch: bool = False) -> None:
        """`by_touch` is for an object that the nozzle has touched and the camera has not seen."""
        otherwise = " If nothing is there, check that the z axis has not slipped." if by_touch else ""
        super().__init__(
            Fault.FOREIGN_OBJECT,
            f"a foreign object is on the pieces or in their way, at x {point.real:.0f}, y {point.imag:.0f} mm",
            f"Take it away, and leave the pieces as they lie.{otherwise}",
        )
