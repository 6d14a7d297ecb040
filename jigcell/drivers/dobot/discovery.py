"""Recognises a Dobot, which tells nothing of its reach."""

from jigcell.config import Rig
from jigcell.drivers.dobot.driver import DobotSession
from jigcell.drivers.dobot.packets import READ, Command, Packet
from jigcell.drivers.link import Link
from jigcell.drivers.machine import Machine

_NOTES = (
    "A Dobot does not tell its reach or its speeds, so the profile's are used. They are a Magician's.",
    "Homing swings the whole arm round its base. Clear all that it can reach first.",
)


def answers(rig: Rig, link: Link) -> bool:
    return DobotSession(link, rig.arm).try_send(Packet(Command.POSE, READ), 16) is not None


def describe(rig: Rig, link: Link) -> Machine:
    return Machine(DobotSession(link, rig.arm).firmware_name(), "dobot", {}, _NOTES)
