"""Tells a failed vacuum from a failed pick, by carrying loose pieces a short way over the bare table."""

from collections.abc import Callable
from itertools import islice

from jigcell.manipulation.context import ManipulationContext
from jigcell.manipulation.faults import Fault, PlacementFault, VacuumFailed
from jigcell.manipulation.pick_and_place import CLEARANCE_MM

TRIES = 3
"""So many test carries must fail in a row. If one carry in 20 fails by chance, one test in 8,000 stops for nothing."""


class VacuumCheck:
    def __init__(self, context: ManipulationContext, recover: Callable[[int], Fault | None]) -> None:
        """`recover` finds a piece after a failed carry, and says what had happened to it."""
        self._inventory, self._pick_and_place, self._nozzle, self._recover = (
            context.inventory,
            context.pick_and_place,
            context.nozzle,
            recover,
        )
        self._hard_to_lift: set[int] = set()
        """Pieces that failed a test which another piece then passed. They say nothing about the vacuum."""

    def run(self, suspect: int, near: complex) -> bool:
        """True once a piece has been carried, and False if no piece lies loose to try. Else raises `VacuumFailed`.

        The suspect, whose carry has just failed, goes first. Other pieces follow, so that one warped piece does not
        stop the cell.
        """
        failed: list[int] = []
        while len(failed) < TRIES:
            pieces = self._test_pieces(suspect, near)
            if not pieces:
                return False
            piece = min(pieces, key=failed.count)
            if self._carries(piece):
                self._hard_to_lift |= set(failed) - {piece}
                return True
            failed.append(piece)
        raise VacuumFailed

    def _carries(self, piece: int) -> bool:
        try:
            self._pick_and_place.return_to_supply(piece)
        except PlacementFault:
            return self._recover(piece) in (Fault.SLIP, Fault.STUCK)  # With those two, the piece did arrive.
        return True

    def _test_pieces(self, suspect: int, near: complex) -> list[int]:
        inventory = self._inventory
        loose = inventory.poses.keys() - inventory.placed - inventory.set_aside.keys() - self._hard_to_lift
        in_order = sorted(
            loose, key=lambda piece: (piece != suspect, abs(inventory.poses[piece].position - near), piece)
        )
        return list(islice(filter(self._lies_ready, in_order), TRIES))

    def _lies_ready(self, piece: int) -> bool:
        pose, grip = self._inventory.poses[piece], self._pick_and_place.grip_of(piece)
        reachable = grip is not None and self._nozzle.reaches(pose(grip))
        return reachable and not self._inventory.beside(piece, pose, CLEARANCE_MM / 2)
