"""Serves a page from a background thread, and decides which requests may reach it."""

import asyncio
import errno
import ipaddress
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jigcell.config import InputError
from jigcell.console.assets import static_text
from jigcell.console.guide.routes import UPLOAD_PATH
from jigcell.console.guide.uploads import MAX_UPLOAD_BYTES
from jigcell.console.lan import lan_address
from jigcell.console.routes import make_app
from jigcell.console.shared_state import SharedState

DEFAULT_PORT = 8765
_CLOSE_WITHIN_S = 2  # How long open requests may delay the shutdown. Assumed.
MAX_BODY_BYTES = 1024  # Far above any command's size.
_BIND_FAILURES = {errno.EADDRINUSE: "it is already in use", errno.EADDRNOTAVAIL: "it is not this computer's"}
"""Windows has no text for these."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    names: frozenset[str]
    """The host names that a request may use, besides the server's own address."""
    token: str | None = None

    @classmethod
    def at(cls, host: str, address: str) -> "Access":
        """The rules for a server on `host`, which resolved to `address`. Any address but loopback needs a token."""
        names = {"localhost", host.lower()}
        if ipaddress.ip_address(address).is_loopback:
            return cls(frozenset(names))
        own = socket.gethostname().lower()
        return cls(frozenset({*names, own, f"{own}.local"}), secrets.token_urlsafe(16))


@dataclass(frozen=True)
class ListenAddress:
    """A listening socket, and its access rules."""

    listener: socket.socket
    access: Access

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.listener.getsockname()[0]).is_loopback

    @property
    def url(self) -> str:
        """For a server on every interface, this has the address on the local network: phones resolve few names."""
        address, port = self.listener.getsockname()[:2]
        if (bound := ipaddress.ip_address(address)).is_unspecified:
            address = lan_address(bound.version) or "localhost"
        host = f"[{address}]" if ":" in address else address
        return f"http://{host}:{port}/" + (f"?token={self.access.token}" if self.access.token else "")


def open_listener(host: str, port: int | None) -> ListenAddress:
    """Open a listening socket. Without `port`, use the default port if it is free, and otherwise any."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = None
        if port is None:
            with suppress(OSError):
                listener = socket.create_server((address[0], DEFAULT_PORT), family=family)
        listener = listener or socket.create_server((address[0], port or 0), family=family)
    except (OSError, UnicodeError) as error:
        unknown = isinstance(error, socket.gaierror | UnicodeError)
        code = getattr(error, "errno", 0)
        reason = "there is no such name" if unknown else _BIND_FAILURES.get(code) or os.strerror(code)
        raise InputError(
            f"Cannot serve the page on {host}{f', port {port}' if port else ''}: {reason}. "
            "Give one of this computer's addresses with --host, and a free --port."
        ) from None
    # Accepted sockets inherit this. Without it a reply can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return ListenAddress(listener, Access.at(host, listener.getsockname()[0]))


@contextmanager
def serving(shared: SharedState, address: ListenAddress) -> Iterator[None]:
    with serving_app(make_app(shared), address):
        try:
            yield
        finally:
            shared.end()


@contextmanager
def serving_app(app: ASGIApp, address: ListenAddress) -> Iterator[None]:
    """The address stays open afterwards, so that another page can take it over."""
    config = uvicorn.Config(
        Guard(app, address.access),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_CLOSE_WITHIN_S,
    )
    server = uvicorn.Server(config)
    listener = address.listener.dup()

    def serve() -> None:  # Windows' default loop stops listening once a connection has been reset.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(server.serve([listener]))

    thread = threading.Thread(target=serve, name="console", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(2 * _CLOSE_WITHIN_S)


class Guard:
    """ASGI middleware that checks each request's host, origin, token and size.

    The server moves a machine, and any web site can make a browser send it requests (CSRF, DNS rebinding).
    """

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = HTTPConnection(scope)
        handler = self._foreign(request) or self._unauthorised(request) or _oversized(request) or self._app
        await handler(scope, receive, send_guarded)

    def _foreign(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "")
        if _hostname(host) not in {*self._access.names, request.scope["server"][0]}:
            return _refusal(403, "This server does not answer to that name. Use the address that jigcell printed.")
        # A link on another site may open the page, but do no more.
        opening = request.scope["method"] == "GET" and request.scope["path"] == "/"
        cross_site = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not opening
        if cross_site or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal(403, "Requests from other sites are refused.")
        return None

    def _unauthorised(self, request: HTTPConnection) -> Response | None:
        token, cookie = self._access.token, f"jigcell-{request.scope['server'][1]}"
        if token is None:
            return None

        def is_token(given: str) -> bool:
            return secrets.compare_digest(given.encode(errors="replace"), token.encode())

        if request.scope["path"] == "/" and is_token(request.query_params.get("token", "")):
            # Move the token to a cookie, so that it does not stay in the address bar or the history.
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if is_token(request.cookies.get(cookie, "")) or is_token(bearer):
            return None
        if request.scope["path"] == "/":
            return HTMLResponse(static_text("locked_out.html"), 401)
        return _refusal(401, "The token is missing or out of date. Open the whole address that jigcell printed.")


def _oversized(request: HTTPConnection) -> Response | None:
    limit = MAX_UPLOAD_BYTES if request.scope["path"] == UPLOAD_PATH else MAX_BODY_BYTES
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > limit:
        return _refusal(413, f"A request's body must state its length, of at most {limit} bytes.")
    return None


def _hostname(host: str) -> str | None:
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == host and "@" not in host else None


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)
