"""Lists what is plugged in."""

import sys
from pathlib import Path

from serial.tools import list_ports

_KNOWN_USB = {(0x0483, 0x5740): "perhaps a LumenPnP, or another STM32 board"}
_MAX_CAMERAS = 8
"""How many device numbers are tried where the system does not list its cameras."""


def serial_ports() -> list[str]:
    """Each port's name, and what it says that it is."""
    lines = []
    for port in sorted(list_ports.comports()):
        facts = port.description, port.hwid, _KNOWN_USB.get((port.vid or 0, port.pid or 0))
        if about := ", ".join(fact for fact in facts if fact and fact != "n/a"):
            lines.append(f"{port.device} ({about})")
        else:
            lines.append(port.device)
    return lines


def camera_devices() -> list[str]:
    """Each camera's number, for `camera.source`, and its name where the system gives one."""
    if sys.platform == "linux":
        names = sorted(Path("/sys/class/video4linux").glob("video*/name"))
        return [f"{name.parent.name[5:]} ({name.read_text(errors='replace').strip()})" for name in names]
    import cv2

    from jigcell.drivers.cameras.video import silence_opencv_logs

    silence_opencv_logs()
    return [str(number) for number in range(_MAX_CAMERAS) if cv2.VideoCapture(number).isOpened()]
