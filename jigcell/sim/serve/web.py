"""Serves the camera as an MJPEG stream, and the simulated operator, over HTTP on loopback."""

import select
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jigcell.sim.serve.wires import LOOPBACK

CAMERA_PATH, OPERATOR_PATH = "/camera.mjpg", "/operator"
_FRAME_S = 1 / 50  # Assumed: a fast webcam's.
_MAX_REQUEST_BYTES = 10_000  # Far above any operator task's.


class WebServer(ThreadingHTTPServer):
    """`version` changes whenever `photograph` could give a different picture."""

    def __init__(
        self, photograph: Callable[[], bytes], version: Callable[[], int], answer: Callable[[bytes], bytes]
    ) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.photograph, self.version, self.answer = photograph, version, answer
        self.url = f"http://{LOOPBACK}:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    server: WebServer
    timeout = 30
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError):  # Clients hang up, or are killed, at any moment.
            super().handle()

    def do_GET(self) -> None:
        if self._is_for(CAMERA_PATH):
            self._begin("multipart/x-mixed-replace; boundary=frame")
            self._stream()

    def do_POST(self) -> None:
        if not self._is_for(OPERATOR_PATH):
            return
        try:
            if not 0 <= (size := int(self.headers.get("Content-Length", 0))) <= _MAX_REQUEST_BYTES:
                raise ValueError(size)
            answer = self.server.answer(self.rfile.read(size))
        except ValueError:
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        self._begin("application/json")
        self.wfile.write(answer)

    def log_message(self, format: str, *args: object) -> None:
        """Do not log each request."""

    def _is_for(self, path: str) -> bool:
        """Check the path. Also refuse requests from web pages, which name another host or carry an Origin."""
        if self.headers.get("Host", "").partition(":")[0] not in (LOOPBACK, "localhost") or "Origin" in self.headers:
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path != path:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            return True
        return False

    def _begin(self, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def _stream(self) -> None:
        """Rendering is costly, so a scene that has not changed is sent again."""
        shown, part = None, b""
        while True:
            if (version := self.server.version()) != shown:
                shown, jpeg = version, self.server.photograph()
                part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
            self.wfile.write(part)
            if select.select([self.connection], [], [], _FRAME_S)[0]:  # A viewer sends nothing, so it has hung up.
                return
