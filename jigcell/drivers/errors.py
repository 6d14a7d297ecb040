"""The exceptions of arms and cameras. Each message is one line: the cause, then the remedy."""


class RigFault(Exception):
    """The arm or the camera failed. After a fault of the arm its position is unknown until `home()`."""

    needs_operator = False
    """True where homing again would not help, or would not be safe."""


class NeedsOperator(RigFault):
    """Something that a person must see to, such as an emergency stop, a limit switch or a wrong setting."""

    needs_operator = True


class Held(NeedsOperator):
    """A person has paused or stopped the machine at its own controls. It is left so: only a person releases it."""


class Refused(RigFault):
    """The safety layer would not start a move. Nothing was sent, and the position is as known as it was."""

    needs_operator = True


class NoContact(RigFault):
    """A press reached its limit with the switch still open. The nozzle has risen, and its position is known."""

    def __init__(self, floor_mm: float) -> None:
        super().__init__(
            f"The nozzle touched nothing down to z {floor_mm:.2f}. Check table.z_mm, and the switch and its wiring."
        )
        self.floor_mm = floor_mm


class Stopped(Exception):
    """The operator or a signal stopped the machine. It is not a `RigFault`, so that no recovery restarts it."""
