"""What an emulated firmware drives: motors, a contact switch and a vacuum line."""

from typing import Protocol

from jigcell.drivers.pose import ArmPose


class Mechanism(Protocol):
    """Poses are motor positions in the homed machine's coordinates. Where the nozzle really is stays hidden."""

    @property
    def pose(self) -> ArmPose: ...

    @property
    def touching(self) -> bool:
        """Whether the nozzle's contact switch is closed."""

    @property
    def sealed(self) -> bool:
        """Whether the vacuum is on with the cup closed by a piece or a sticker."""

    def move_to(self, pose: ArmPose) -> None:
        """The motors have run in a straight line to `pose`, with whatever that does to the table."""

    def home(self, pose: ArmPose) -> None:
        """A homing cycle has lifted the nozzle, found the switches and ended at `pose`."""

    def contact_z_mm(self) -> float:
        """The z at which the switch would close going straight down from here."""

    def set_vacuum(self, on: bool) -> None: ...
