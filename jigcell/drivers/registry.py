"""Finds the driver that a rig file names, among the shipped ones and other packages' entry points."""

from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points

from platformdirs import user_state_path

from jigcell.config import InputError, Rig
from jigcell.config.arm import DRIVERS_GROUP, PYTHON_PROTOCOL, is_web_address
from jigcell.config.commands import consent_for
from jigcell.drivers.errors import RigFault
from jigcell.drivers.interfaces import Arm, Clock, Port
from jigcell.drivers.link import Link, NoPort, Notes, SystemClock
from jigcell.drivers.safety import SafeArm
from jigcell.drivers.serial_port import SerialPort

DriverFactory = Callable[[Rig, Link], Arm]
"""Usually a driver's class."""

_SHIPPED = {
    "grbl": "jigcell.drivers.grbl.driver:Grbl",
    "marlin": "jigcell.drivers.marlin.driver:Marlin",
    "dobot": "jigcell.drivers.dobot.driver:Dobot",
    "klipper": "jigcell.drivers.klipper.driver:Klipper",
    "printer": "jigcell.drivers.marlin.printer:Printer",
}


def open_arm(
    rig: Rig, port: Port | None = None, clock: Clock | None = None, driver: DriverFactory | None = None
) -> SafeArm:
    """Take the arm's port, without sending anything. Raises `InputError` if it is missing or in use."""
    for key, line in rig.commands_without_consent():
        raise InputError(f"{key} has {line}, which jigcell does not know to be safe. If it is, {consent_for(line)}.")
    if driver is None and rig.arm.protocol == PYTHON_PROTOCOL:
        raise InputError("arm.protocol is python, so use this rig from Python, and pass its driver with driver=.")
    clock = clock or SystemClock()
    notes = Notes() if port else lasting_notes()
    if port is None:
        port = port_named(rig.arm.port, rig.arm.baud, rig.arm.api_key) if rig.arm.port else NoPort(clock)
    link = Link(port, clock, notes)
    arm = (driver or _find(rig.arm.protocol))(rig, link)
    try:
        link.open()
    except RigFault as error:
        raise InputError(str(error)) from None
    return SafeArm(rig, arm, link)


def lasting_notes() -> Notes:
    return Notes(user_state_path("jigcell", appauthor=False))


def port_named(name: str, baud: int, api_key: str | None = None) -> Port:
    if not is_web_address(name):
        return SerialPort(name, baud)
    from jigcell.drivers.klipper.moonraker import MoonrakerPort  # Its library is slow to import.

    return MoonrakerPort(name, api_key)


def _find(protocol: str) -> DriverFactory:
    path = _SHIPPED.get(protocol)
    entry = EntryPoint(protocol, path, DRIVERS_GROUP) if path else entry_points(group=DRIVERS_GROUP)[protocol]
    try:
        driver: DriverFactory = entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"The driver for {protocol!r} does not load ({error}). Install its package again.") from None
    return driver
