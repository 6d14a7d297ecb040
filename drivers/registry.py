"""Finds the driver that a rig file names, among the shipped ones and other packages' entry points."""

from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points

from platformdirs import user_state_path

from config import InputError, Rig
from config.arm import DRIVERS_GROUP
from config.commands import consent_for
from drivers.clock import SystemClock
from drivers.errors import RigFault
from drivers.interfaces import Arm, Clock, Port
from drivers.link import Link
from drivers.notes import Notes
from drivers.safety import SafeArm
from drivers.serial_port import SerialPort

_SHIPPED = {
    "grbl": "drivers.grbl.driver:Grbl",
    "marlin": "drivers.marlin.driver:Marlin",
    "dobot": "drivers.dobot.driver:Dobot",
}


def open_arm(rig: Rig, port: Port | None = None, clock: Clock | None = None) -> SafeArm:
    """Take the arm's port, without sending anything. Raises `InputError` if it is missing or in use."""
    for key, line in rig.commands_without_consent():
        raise InputError(f"{key} has {line}, which jigcell does not know to be safe. If it is, {consent_for(line)}.")
    notes = Notes(None if port else user_state_path("jigcell", appauthor=False))
    link = Link(port or SerialPort(rig.arm.port, rig.arm.baud), clock or SystemClock(), notes)
    driver = _find(rig.arm.protocol)(rig, link)
    try:
        link.open()
    except RigFault as error:
        raise InputError(str(error)) from None
    return SafeArm(rig, driver, link)


def _find(protocol: str) -> Callable[[Rig, Link], Arm]:
    path = _SHIPPED.get(protocol)
    entry = EntryPoint(protocol, path, DRIVERS_GROUP) if path else entry_points(group=DRIVERS_GROUP)[protocol]
    try:
        driver: Callable[[Rig, Link], Arm] = entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"The driver for {protocol!r} does not load ({error}). Install its package again.") from None
    return driver
