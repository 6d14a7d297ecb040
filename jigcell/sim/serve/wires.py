"""The board's end of a serial line. Like a real one, it outlives its clients, and loses what nobody reads."""

import os
import select
import socket
import sys
from contextlib import suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
_CHUNK = 4096


class TcpWire:
    """Takes one client at a time."""

    def __init__(self) -> None:
        self._listener = socket.create_server((LOOPBACK, 0))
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
    """A pseudo-terminal, named by a link that goes with it, so that no rig file is left naming someone's terminal."""

    def __init__(self, link: Path) -> None:
        if sys.platform == "win32":
            raise OSError("Windows has no pseudo-terminals")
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
