"""Moonraker's websocket, made to look like Klipper's pseudo-terminal."""

import json
import logging
import re
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import filelock
from websockets.exceptions import InvalidHandshake, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from jigcell.drivers.errors import NeedsOperator, RigFault
from jigcell.drivers.klipper.session import ERROR, FROM_MOONRAKER, STATE
from jigcell.drivers.link import STOP_POLL_S

_OPEN_TIMEOUT_S, _CLOSE_TIMEOUT_S = 5.0, 1.0
_KLIPPERS_OWN_ERROR = 400
"""Klipper prints such an error too, so it arrives twice."""
_QUIET = logging.Logger("jigcell.moonraker", logging.CRITICAL)
"""Failures are raised as `RigFault`, so the library need not print them too."""
_NEEDS_KEY = (
    "it asks for an API key, or does not know this one. Put its key in arm.api_key, or add this computer to "
    "trusted_clients in moonraker.conf"
)
_NOT_MOONRAKER = "what answers there is not Moonraker. Check arm.port; Moonraker's own port is usually 7125"


class _Unusable(ValueError):
    """The address or the key is wrong. The message has the remedy."""


class NeedsApiKey(NeedsOperator):
    """Moonraker does not trust this computer, and was given no key that it knows."""


class MoonrakerPort:
    """Implements `Port`. The whole lines of each write run as one script, and Klipper's output comes back as lines."""

    def __init__(self, url: str, api_key: str | None) -> None:
        self._url, self._api_key = url, api_key
        self._socket: ClientConnection | None = None
        self._held = ExitStack()
        self._requests = 0

    def open(self) -> bool:
        if self._socket is not None:
            return False
        try:
            self._connect()
        except (OSError, ValueError, WebSocketException) as error:
            self.close()
            fault = NeedsOperator if isinstance(error, _Unusable) else RigFault
            fault = NeedsApiKey if error.args == (_NEEDS_KEY,) else fault
            raise fault(f"Cannot reach Moonraker at {self._url}: {_reason(error)}.") from None
        return True

    def write(self, data: bytes) -> None:
        script = data.decode("ascii").strip()
        try:
            if script == "M112":  # As a script it would wait for the move that it is to stop.
                self._request("printer.emergency_stop")
            else:
                self._request("printer.gcode.script", script=script)
        except (OSError, WebSocketException) as error:
            raise self._lost(error) from None

    def read(self, timeout_s: float) -> bytes:
        try:
            text = _output(self._receive(min(timeout_s, STOP_POLL_S)))
        except TimeoutError:
            return b""
        except (OSError, ValueError, WebSocketException) as error:
            raise self._lost(error) from None
        return f"{text}\n".encode(errors="replace") if text else b""

    def close(self) -> None:
        self._socket = None
        with suppress(OSError, WebSocketException):
            self._held.close()

    def _connect(self) -> None:
        parts = urlsplit(self._url)
        if not parts.hostname or parts.username or parts.query:
            raise _Unusable("write its address as http://HOST:7125, and any key in arm.api_key")
        name = re.sub(r"\W", "-", f"jigcell-moonraker-{parts.hostname}-{parts.port}{parts.path.rstrip('/')}")
        lock = filelock.FileLock(Path(tempfile.gettempdir(), f"{name[:200]}.lock"), mode=0o666, thread_local=False)
        self._held.enter_context(lock.acquire(blocking=False))
        connection = connect(
            f"{'wss' if parts.scheme == 'https' else 'ws'}://{parts.netloc}{parts.path.rstrip('/')}/websocket",
            additional_headers={"X-Api-Key": self._api_key} if self._api_key else None,
            proxy=None,  # The key and the moves go to the printer alone, whatever proxy the environment names.
            compression=None,
            open_timeout=_OPEN_TIMEOUT_S,
            close_timeout=_CLOSE_TIMEOUT_S,
            logger=_QUIET,
        )
        self._socket = self._held.enter_context(connection)
        # Moonraker lets anyone connect, and checks the key at each request.
        self._request("server.info")
        deadline_s = time.monotonic() + _OPEN_TIMEOUT_S
        while (answer := self._receive(max(deadline_s - time.monotonic(), 0))).get("id") != self._requests:
            if time.monotonic() > deadline_s:
                raise TimeoutError("timed out")
        if "result" not in answer:
            raise _Unusable(_NEEDS_KEY if "Unauthorized" in str(answer) else _NOT_MOONRAKER)

    def _request(self, method: str, **params: str) -> None:
        self._requests += 1
        self._opened().send(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, "id": self._requests}))

    def _receive(self, timeout_s: float) -> dict[str, Any]:
        with suppress(json.JSONDecodeError, UnicodeDecodeError):
            if isinstance(message := json.loads(self._opened().recv(timeout_s)), dict):
                return message
        raise _Unusable(_NOT_MOONRAKER)

    def _opened(self) -> ClientConnection:
        if self._socket is None:
            raise RigFault(f"The connection to {self._url} is closed. Home the arm to connect again.")
        return self._socket

    def _lost(self, error: Exception) -> RigFault:
        self.close()
        return RigFault(f"The connection to Moonraker at {self._url} was lost ({error}). Check the network.")


def _output(message: dict[str, Any]) -> str | None:
    """What the pseudo-terminal would show for that message."""
    match message:
        case {"method": "notify_gcode_response", "params": [str(text), *_]}:
            return text
        case {"method": "notify_klippy_disconnected"}:
            return f"{STATE}Disconnect"
        case {"error": {"code": code, "message": str(text)}} if code != _KLIPPERS_OWN_ERROR:
            return f"{ERROR}{FROM_MOONRAKER}{' '.join(text.split())}"
    return None


def _reason(error: Exception) -> str:
    if isinstance(error, filelock.Timeout):
        return "another jigcell has it. Close that one first"
    if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
        return _NEEDS_KEY
    if isinstance(error, InvalidHandshake):
        return _NOT_MOONRAKER
    if isinstance(error, _Unusable):
        return str(error)
    return f"{getattr(error, 'strerror', None) or error}. Check arm.port, and that the printer's computer is on"
