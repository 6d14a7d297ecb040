"""Serves a desk's page from a thread of its own."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import uvicorn

from jigcell.config import InputError
from jigcell.console.guard import Access, Guard
from jigcell.console.routes import make_app
from jigcell.console.shared_state import SharedState

USUAL_PORT = 8765
_CLOSE_WITHIN_S = 2


@dataclass(frozen=True)
class ListenAddress:
    """A socket that listens, and who may come in."""

    listener: socket.socket
    access: Access

    @property
    def url(self) -> str:
        address, port = self.listener.getsockname()[:2]
        host = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
        return f"http://{host}:{port}/" + (f"?token={self.access.token}" if self.access.token else "")


def open_door(host: str, port: int | None) -> ListenAddress:
    """With no port, the usual one if it is free, and otherwise any."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = None
        if port is None:
            with suppress(OSError):
                listener = socket.create_server((address[0], USUAL_PORT), family=family)
        listener = listener or socket.create_server((address[0], port or 0), family=family)
    except (OSError, UnicodeError) as error:
        unknown = isinstance(error, socket.gaierror | UnicodeError)
        reason = "there is no such name" if unknown else os.strerror(getattr(error, "errno", 0))
        raise InputError(
            f"Cannot serve the page on {host}{f', port {port}' if port else ''}: {reason}. "
            "Give one of this computer's addresses with --host, and a free --port."
        ) from None
    # Accepted sockets inherit this. Without it a reply can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return ListenAddress(listener, Access.at(host, listener.getsockname()[0]))


@contextmanager
def serving(shared: SharedState, address: ListenAddress) -> Iterator[None]:
    config = uvicorn.Config(
        Guard(make_app(shared), address.access),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_CLOSE_WITHIN_S,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[address.listener]], name="console", daemon=True)
    thread.start()
    try:
        yield
    finally:
        shared.end()
        server.should_exit = True
        thread.join(2 * _CLOSE_WITHIN_S)
