"""Where pieces come from, when the table cannot take the whole box at once."""

from typing import Protocol

from jigcell.drivers import Stopped
from jigcell.events import LoadAnswer, LoadRequested


class Supply(Protocol):
    """A person with the box, or a feeder."""

    def next_load(self, request: LoadRequested) -> LoadAnswer:
        """Spread pieces where the request says, and return once the arm may move again. It may raise `Stopped`."""


class Unattended:
    """Implements `Supply` for a cell with nobody to ask."""

    def next_load(self, request: LoadRequested) -> LoadAnswer:
        raise Stopped(
            "The cell needs the next load of pieces, and there is nobody to ask. Resume the run in a terminal, or "
            "with --console."
        )
