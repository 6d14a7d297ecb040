"""Finds the driver that a rig file names, among the shipped ones and other packages' entry points."""

from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points

from config import InputError, Rig
from drivers.clock import SystemClock
from drivers.errors import RigFault
from drivers.interfaces import Arm, Clock, Port
from drivers.link import Link
from drivers.safety import SafeArm
from drivers.serial_port import SerialPort

GROUP = "jigcell.drivers"
SHIPPED = {
    "grbl": "drivers.grbl.driver:Grbl",
    "marlin": "drivers.marlin.driver:Marlin",
    "dobot": "drivers.dobot.driver:Dobot",
}


def open_arm(rig: Rig, port: Port | None = None, clock: Clock | None = None) -> SafeArm:
    """Take the arm's port, without sending anything. Raises `InputError` if it is missing or in use."""
    link = Link(port or SerialPort(rig.arm.port, rig.arm.baud), clock or SystemClock())
    driver = _find(rig.arm.protocol)(rig, link)
    try:
        link.open()
    except RigFault as error:
        raise InputError(str(error)) from None
    return SafeArm(rig, driver, link)


def _find(protocol: str) -> Callable[[Rig, Link], Arm]:
    known = {name: EntryPoint(name, path, GROUP) for name, path in SHIPPED.items()}
    if protocol not in known:
        known |= {entry.name: entry for entry in entry_points(group=GROUP)}
    if protocol not in known:
        raise InputError(f"There is no driver for arm.protocol {protocol!r}. Write one of {', '.join(known)}.")
    try:
        driver: Callable[[Rig, Link], Arm] = known[protocol].load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"The driver for {protocol!r} does not load ({error}). Install its package again.") from None
    return driver
