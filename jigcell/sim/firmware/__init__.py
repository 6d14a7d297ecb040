"""Emulated firmwares, which the real drivers talk to byte by byte."""

from collections.abc import Callable
from importlib.metadata import entry_points

from jigcell.config import InputError, Rig
from jigcell.drivers import Clock
from jigcell.sim.firmware.board import Board
from jigcell.sim.firmware.machines import dobot_board, grbl_board, marlin_board
from jigcell.sim.firmware.port import EmulatedPort
from jigcell.sim.mechanism import Mechanism

__all__ = ["Board", "EmulatedPort", "emulate"]

_SHIPPED: dict[str, Callable[[Rig, Mechanism], Board]] = {
    "grbl": grbl_board,
    "marlin": marlin_board,
    "dobot": dobot_board,
}


def emulate(rig: Rig, mechanism: Mechanism, clock: Clock) -> EmulatedPort:
    """A port to the rig's kind of firmware, just switched on. Other packages add kinds as `jigcell.emulators`."""
    protocol = rig.arm.protocol
    build = _SHIPPED.get(protocol) or next(
        (entry.load() for entry in entry_points(group="jigcell.emulators", name=protocol)), None
    )
    if build is None:
        raise InputError(f"There is no emulator for the protocol {protocol!r}. Choose one of {', '.join(_SHIPPED)}.")
    return EmulatedPort(build(rig, mechanism), clock, rig.arm.baud)
