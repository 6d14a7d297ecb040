"""Recognises the firmware on one port, and reads what it can tell of its machine. Nothing moves or heats."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from jigcell.config import Rig, load_profile
from jigcell.config.arm import API_KEY, is_web_address
from jigcell.drivers.dobot import discovery as dobot
from jigcell.drivers.errors import NeedsOperator
from jigcell.drivers.grbl import discovery as grbl
from jigcell.drivers.interfaces import Clock, Port
from jigcell.drivers.klipper import discovery as klipper
from jigcell.drivers.link import Lines, Link, Notes, SystemClock
from jigcell.drivers.machine import Machine
from jigcell.drivers.marlin import discovery as marlin
from jigcell.drivers.registry import lasting_notes, port_named
from jigcell.drivers.serial_port import serial_ports

__all__ = ["Machine", "discover", "likely_ports"]

BAUDS = (115200, 250000)
"""Grbl's comes first: at a wrong rate it could take a stray byte for one of its one-byte commands."""
_BOOT_S, _SLOW_BOOT_S = 2.5, 20.0
"""How long a board that restarts when its port is opened is left alone; and is waited for, once it has said so."""
_QUESTIONS = ((b"?", 0.5), (b"\nM115\n", 1.5))
"""Each with its wait. A held Grbl answers only the first, and would run a line later, so it gets none."""
_ROUNDS = 2
_DESCRIBERS: dict[str, Callable[[Rig, Link], Machine]] = {
    "grbl": grbl.describe,
    "marlin": marlin.describe,
    "dobot": dobot.describe,
    "klipper": klipper.describe,
}
_SIGNATURES = {
    "grbl": r"<[A-Z][a-z]+(:\d+)?\|.*>",
    "marlin": r"FIRMWARE_NAME:.*Marlin.*",
    "klipper": r"ok FIRMWARE_NAME:Klipper.*",
}
_BOOT_TEXT = re.compile(r"start$|Grbl|Marlin|\[MSG:")
_AT_WORK = re.compile(r"<(Run|Jog|Home)\b|(echo:)?busy:")


def discover(port: str, api_key: str | None = None) -> Machine:
    """Open only that port. Raises `RigFault` for silence, an unknown firmware, or a port or a machine in use.

    `api_key` is for a Moonraker that asks for one.
    """
    if api_key and not re.fullmatch(API_KEY, api_key):
        raise NeedsOperator("That is not an API key. Copy Moonraker's, which has only letters and digits.")
    # Only a real serial line has a rate, and restarts its board when it is opened.
    virtual = "://" in port or (port.startswith("/") and os.path.realpath(port).startswith("/dev/pts/"))
    bauds, boot_s = (BAUDS[:1], 0.0) if virtual else (BAUDS, _BOOT_S)
    port_at = partial(port_named, port, api_key=api_key)
    machine = discover_on(port, port_at, SystemClock(), bauds, boot_s, lasting_notes())
    if api_key and is_web_address(port):
        return replace(machine, values={**machine.values, "arm.api_key": api_key})
    return machine


def discover_on(
    name: str,
    port_at: Callable[[int], Port],
    clock: Clock,
    bauds: Sequence[int] = BAUDS,
    boot_s: float = _BOOT_S,
    notes: Notes | None = None,
) -> Machine:
    """`discover`, on the port that `port_at` gives for each baud rate."""
    heard: list[str] = []
    for baud in bauds:
        with closing(port_at(baud)) as port:
            link = Link(port, clock, notes)
            link.open()
            link.just_opened()  # The wait for its boot is made here, and need not be made again.
            if profile := "klipper" if is_web_address(name) else _recognise(name, link, boot_s, heard):
                machine = _DESCRIBERS[profile](_profile_on(profile, name), link)
                values = {"arm.protocol": load_profile(machine.profile).arm.protocol, "arm.port": name}
                return replace(machine, values={**values, "arm.baud": baud, **machine.values})
    if legible := [line for line in heard if len(line) > 3 and line.isascii() and line.isprintable()]:
        said = next((line for line in legible if "FIRMWARE_NAME" in line), legible[-1])
        raise NeedsOperator(
            f"The device on {name} says {said[:80]!r}, which is not Grbl 1.1, grblHAL, FluidNC, Marlin, Klipper or a "
            "Dobot. Choose another port, or reset the board if it has halted."
        )
    raise NeedsOperator(
        f"Nothing answers on {name}. Switch the machine on, release its emergency stop, and check the cable; or choose "
        "another port. For a printer on Klipper, give Moonraker's address and not the board's port."
    )


def likely_ports() -> list[tuple[str, str]]:
    """The name and a description of each port where a machine may be. It connects to nothing."""
    parts = (line.partition(" (") for line in serial_ports())
    serial = [(name, about.removesuffix(")") or "a serial port") for name, _, about in parts]
    return [*klipper.installed_ports(Path.home()), *serial]


def _profile_on(profile: str, port: str) -> Rig:
    rig = load_profile(profile)
    return rig.model_copy(update={"arm": rig.arm.model_copy(update={"port": port})})


def _recognise(name: str, link: Link, boot_s: float, heard: list[str]) -> str | None:
    """The profile of the firmware that answers. Every line that comes is added to `heard`."""
    lines, booting, rounds = Lines(link), False, 0
    for line in lines.until(link.after(boot_s)):  # A bootloader must not be talked to.
        heard.append(line)
        if booting := bool(_BOOT_TEXT.search(line)):
            break
    patience_s = link.after(_SLOW_BOOT_S)
    while (rounds := rounds + 1) <= _ROUNDS or (booting and not link.passed(patience_s)):
        for question, wait_s in _QUESTIONS:
            link.write(question)
            for line in lines.until(link.after(wait_s)):
                heard.append(line)
                booting |= bool(_BOOT_TEXT.search(line))
                if _AT_WORK.match(line):
                    raise NeedsOperator(f"The machine on {name} is at work. Let it finish, and close what drives it.")
                if profile := next((key for key, sign in _SIGNATURES.items() if re.fullmatch(sign, line)), None):
                    return profile
    # Binary goes only to a port where no firmware that reads text has answered.
    return "dobot" if dobot.answers(_profile_on("dobot", name), link) else None
