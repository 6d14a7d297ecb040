"""The board's end of a serial line. Like a real line, it outlives its clients, and drops bytes that nobody reads."""

import errno
import os
import select
import socket
import sys
from contextlib import suppress
from pathlib import Path

from jigcell.config import InputError

LOOPBACK = "127.0.0.1"
_CHUNK = 4096


class TcpWire:
    """A loopback TCP port that takes one client at a time. Without `port`, the system chooses a free one."""

    def __init__(self, port: int | None = None) -> None:
        if port is not None and not 1 <= port <= 65535:
            raise InputError(f"There is no TCP port {port}. Give --port a number from 1 to 65535.")
        try:
            self._listener = socket.create_server((LOOPBACK, port or 0))
        except OSError as error:
            if port is None:
                raise
            cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise InputError(f"Cannot serve the firmware on port {port}: {cause}. Give another with --port.") from None
        self._client: socket.socket | None = None
        self.name = f"socket://{LOOPBACK}:{self._listener.getsockname()[1]}"

    def read(self, timeout_s: float) -> bytes:
        if not select.select([self._client or self._listener], [], [], timeout_s)[0]:
            return b""
        if self._client is None:
            self._client = self._listener.accept()[0]
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._client.setblocking(False)
            return b""
        with suppress(OSError):
            if data := self._client.recv(_CHUNK):
                return data
        self._client.close()
        self._client = None
        return b""

    def write(self, data: bytes) -> None:
        if self._client:
            with suppress(OSError):
                self._client.send(data)

    def close(self) -> None:
        self._listener.close()
        if self._client:
            self._client.close()


class TerminalWire:
    """A pseudo-terminal behind a link. The link is deleted on closing, so an old rig file cannot reach a reused one."""

    name: str
    _master: int
    _slave: int

    def __init__(self, link: Path) -> None:
        if sys.platform == "win32":
            raise InputError("Windows has no pseudo-terminals. Serve the firmware on TCP.")
        import tty

        # Holding the client's end open too keeps the line up between clients.
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        if link.is_symlink():
            link.unlink()
        link.symlink_to(os.ttyname(self._slave))
        self.name = str(link.absolute())

    def read(self, timeout_s: float) -> bytes:
        with suppress(BlockingIOError):
            if select.select([self._master], [], [], timeout_s)[0]:
                return os.read(self._master, _CHUNK)
        return b""

    def write(self, data: bytes) -> None:
        with suppress(BlockingIOError):
            os.write(self._master, data)

    def close(self) -> None:
        Path(self.name).unlink(missing_ok=True)
        os.close(self._master)
        os.close(self._slave)
