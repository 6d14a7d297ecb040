"""Emulates the part of Moonraker that a driver needs, on loopback, in front of an emulated Klipper."""

import json
import logging
import queue
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from jigcell.drivers.link import LineSplitter
from jigcell.sim.serve.wires import TcpWire

_QUIET = logging.Logger("jigcell.emulated-moonraker", logging.CRITICAL)
"""Clients hang up, or are killed, at any moment."""
_COMMAND_FAILED, _NO_SUCH_METHOD, _UNAUTHORISED, _DISCONNECTED = 400, -32601, -32602, 503


@dataclass
class _Script:
    client: ServerConnection
    request_id: object
    lines: deque[str]
    error: str | None = None


class MoonrakerWire(TcpWire):
    """A websocket on that port. Scripts run in turn, a line at a time, and each ends at its first error."""

    def __init__(self, port: int | None = None, api_key: str | None = None) -> None:
        super().__init__(port)
        self.name = self.name.replace("socket", "http")
        self._api_key = api_key
        self._clients: set[ServerConnection] = set()
        self._requests: queue.SimpleQueue[tuple[ServerConnection, dict[str, Any]]] = queue.SimpleQueue()
        self._scripts: deque[_Script] = deque()
        self._unanswered: deque[_Script | None] = deque()  # For each line that the board has yet to acknowledge.
        self._splitter = LineSplitter()
        # A web page sends an Origin, and is refused.
        self._server = serve(self._handle, sock=self._listener, origins=[None], compression=None, logger=_QUIET)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def read(self, timeout_s: float) -> bytes:
        with suppress(queue.Empty):
            client, request = self._requests.get(timeout=0 if self._scripts and not self._unanswered else timeout_s)
            if request.get("method") == "printer.emergency_stop":  # The one request that does not wait for its turn.
                self._answer(client, request.get("id"), {"result": "ok"})
                self._unanswered.append(None)
                return b"M112\n"
            self._take(client, request)
        if self._unanswered or not self._scripts:
            return b""
        self._unanswered.append(self._scripts[0])
        return f"{self._scripts[0].lines.popleft()}\n".encode(errors="replace")

    def write(self, data: bytes) -> None:
        for line in self._splitter.feed(data):
            word, _, text = line.partition(" ")
            if word == "ok":
                if text:  # What the pseudo-terminal adds to its `ok` is printed as a message.
                    self._notify("notify_gcode_response", [f"// {text}"])
                self._acknowledge()
                continue
            self._notify("notify_gcode_response", [line])
            if word == "!!" and self._unanswered and (script := self._unanswered[0]):
                script.error = text
            if line == "// Klipper state: Disconnect":
                self._drop_scripts()

    def close(self) -> None:
        for client in list(self._clients):
            client.close()
        self._server.shutdown()

    def _handle(self, client: ServerConnection) -> None:
        if not client.request or client.request.path != "/websocket":
            return
        known = self._api_key in (None, client.request.headers.get("X-Api-Key"))
        if known:
            self._clients.add(client)
        with suppress(ConnectionClosed, ValueError, TypeError):
            for message in client:
                request = dict(json.loads(message))
                if known:
                    self._requests.put((client, request))
                else:
                    self._fail(client, request.get("id"), _UNAUTHORISED, "Unauthorized")
        self._clients.discard(client)

    def _take(self, client: ServerConnection, request: dict[str, Any]) -> None:
        match request:
            case {"method": "printer.gcode.script", "params": {"script": str(script)}}:
                self._scripts.append(_Script(client, request.get("id"), deque(script.split("\n"))))
            case {"method": "server.info"}:
                self._answer(client, request.get("id"), {"result": {"klippy_connected": True}})
            case _:
                self._fail(client, request.get("id"), _NO_SUCH_METHOD, "Method not found")

    def _acknowledge(self) -> None:
        script = self._unanswered.popleft() if self._unanswered else None
        if script and (script.error or not script.lines):
            self._scripts.popleft()
            if script.error:
                self._fail(script.client, script.request_id, _COMMAND_FAILED, script.error)
            else:
                self._answer(script.client, script.request_id, {"result": "ok"})

    def _drop_scripts(self) -> None:
        for script in self._scripts:
            self._fail(script.client, script.request_id, _DISCONNECTED, "Klippy Disconnected")
        self._scripts.clear()
        self._unanswered.clear()
        self._notify("notify_klippy_disconnected", [])

    def _notify(self, method: str, params: list[str]) -> None:
        for client in list(self._clients):
            _send(client, {"method": method, "params": params})

    def _fail(self, client: ServerConnection, request_id: object, code: int, message: str) -> None:
        self._answer(client, request_id, {"error": {"code": code, "message": message}})

    def _answer(self, client: ServerConnection, request_id: object, outcome: dict[str, object]) -> None:
        _send(client, {"id": request_id, **outcome})


def _send(client: ServerConnection, message: dict[str, object]) -> None:
    with suppress(ConnectionClosed):
        client.send(json.dumps({"jsonrpc": "2.0", **message}))
