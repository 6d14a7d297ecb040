"""Reads a Klipper's travel and limits as rig-file values, and finds a Klipper that is installed on this computer."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jigcell.config import Rig
from jigcell.drivers.klipper import replies
from jigcell.drivers.klipper.driver import read_settings
from jigcell.drivers.klipper.review import SWITCH, VACUUM, bed_may_move, limits_of
from jigcell.drivers.klipper.session import KlipperSession
from jigcell.drivers.link import Link
from jigcell.drivers.machine import Machine
from jigcell.drivers.printers import rig_values

_DEFAULT_TERMINAL = Path("/tmp/printer")
"""Where Klipper puts it unless it is told otherwise, as by most installers."""
_MOONRAKER_PORT = 7125


def describe(rig: Rig, link: Link) -> Machine:
    """`rig` is the profile, for its timeouts and speeds."""
    session = KlipperSession(link, rig.arm)
    session.start()
    settings = read_settings(session)
    values, notes = rig_values(rig, limits_of(settings), bed_may_move(settings))
    values["arm.axes"] = rig.arm.axes.model_dump()
    values["arm.sensing"] = "switch" if SWITCH in settings else "camera"
    if SWITCH not in settings:
        notes.append(f"printer.cfg has no [{SWITCH}], so the camera alone will judge the joins.")
    output = f"[{VACUUM}]" if VACUUM in settings else "the part-cooling fan's output"
    notes.append(f"jigcell expects the vacuum on {output}.")
    return Machine(replies.version(session.send("M115")), "klipper", values, tuple(notes))


def installed_ports(home: Path, default_terminal: Path = _DEFAULT_TERMINAL) -> Iterator[tuple[str, str]]:
    """From files alone. Installers give each printer a folder in the home folder, such as printer_data."""
    folders = sorted(home.glob("*_data"))
    for folder in folders:
        with suppress(OSError):
            text = (folder / "config" / "moonraker.conf").read_text(errors="replace")
            found = re.search(r"^\[server\]\s(?:(?!^\[).)*?^port *[:=] *(\d{1,5})", text, re.MULTILINE | re.DOTALL)
            yield f"http://127.0.0.1:{found[1] if found else _MOONRAKER_PORT}", f"Moonraker, from {folder.name}"
    for terminal in (*(folder / "comms" / "klippy.serial" for folder in folders), default_terminal):
        with suppress(OSError):
            if terminal.is_symlink():
                yield str(terminal), "Klipper's pseudo-terminal"
