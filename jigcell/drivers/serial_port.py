"""A real port, through pyserial: a device path, a COM port or socket://host:port."""

import errno
import re
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import filelock
import serial
from serial.tools import list_ports

from jigcell.drivers.errors import RigFault
from jigcell.drivers.link import STOP_POLL_S

_WRITE_TIMEOUT_S = 1.0
"""The longest line takes 10 ms at 115200 baud, so a write that takes this long has lost its port."""
_MAX_READ_BYTES = 4096
"""So that a firmware that never falls silent cannot hold one read for ever."""
_IN_USE = "another program has it. Close that one first"
_KNOWN_USB = {(0x0483, 0x5740): "perhaps a LumenPnP, or another STM32 board"}


class SerialPort:
    """Implements `Port`, and keeps any other jigcell out while it is open."""

    def __init__(self, name: str, baud: int) -> None:
        self._name, self._baud = name, baud
        self._serial: serial.Serial | None = None
        self._lock: filelock.BaseFileLock | None = None

    def open(self) -> bool:
        if self._serial is not None:
            return False
        try:
            if "://" in self._name:
                # A device is locked by the operating system; a network address needs a file to stand for it.
                self._lock = filelock.FileLock(_lock_path(self._name), mode=0o666, thread_local=False)
                self._lock.acquire(blocking=False)
            self._serial = serial.serial_for_url(
                self._name, self._baud, timeout=STOP_POLL_S, write_timeout=_WRITE_TIMEOUT_S, exclusive=True
            )
        except (OSError, ValueError) as error:
            self.close()
            raise RigFault(f"Cannot open the port {self._name}: {_reason(error)}.") from None
        return True

    def write(self, data: bytes) -> None:
        try:
            self._opened().write(data)
        except OSError as error:
            raise self._lost(error) from None

    def read(self, timeout_s: float) -> bytes:
        port = self._opened()
        try:
            if 0 < timeout_s < STOP_POLL_S and not port.in_waiting:
                time.sleep(timeout_s)  # Changing pyserial's timeout would set the whole port up again.
            data = port.read(1) if timeout_s >= STOP_POLL_S else b""
            while len(data) < _MAX_READ_BYTES and (waiting := port.in_waiting):
                data += port.read(waiting)
        except OSError as error:
            raise self._lost(error) from None
        return data

    def close(self) -> None:
        port, lock, self._serial, self._lock = self._serial, self._lock, None, None
        if port is not None:
            with suppress(OSError):
                port.close()
        if lock:
            lock.release()

    def _opened(self) -> serial.Serial:
        if self._serial is None:
            raise RigFault(f"The port {self._name} is closed. Home the arm to connect again.")
        return self._serial

    def _lost(self, error: OSError) -> RigFault:
        self.close()
        return RigFault(f"The port {self._name} was lost ({error}). Check the cable and the power.")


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


def _lock_path(url: str) -> Path:
    parts = urlsplit(url)
    if parts.scheme != "socket" or not parts.hostname or not parts.port:
        raise ValueError("write a network port as socket://HOST:PORT")
    host = min(str(found[4][0]) for found in socket.getaddrinfo(parts.hostname, parts.port))
    return Path(tempfile.gettempdir(), re.sub(r"\W", "-", f"jigcell-{host}-{parts.port}") + ".lock")


def _reason(error: Exception) -> str:
    code = getattr(error, "errno", None)
    # Windows reports a port in use as access denied.
    if isinstance(error, filelock.Timeout) or code in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error):
        return _IN_USE
    if code == errno.EACCES:
        return "permission is denied. On Linux, join the dialout group and log in again"
    if code == errno.ENOENT or "FileNotFoundError" in str(error):
        return "there is no such device. Plug it in, or correct arm.port; jigcell doctor lists the ports"
    return f"{error.__context__ or error}. Check arm.port, and that the machine is on"
