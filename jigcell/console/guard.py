"""Who may talk to a page's server: it moves a machine, and any web site can make a browser send it requests."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BODY_BYTES = 1024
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
    """What a request may call this computer, besides the address that it came to."""
    token: str | None = None

    @classmethod
    def at(cls, host: str, address: str) -> "Access":
        """For a server that was told to listen on `host`, and so listens on `address`."""
        names = {"localhost", host.lower()}
        if ipaddress.ip_address(address).is_loopback:
            return cls(frozenset(names))
        own = socket.gethostname().lower()
        return cls(frozenset({*names, own, f"{own}.local"}), secrets.token_urlsafe(16))


class Guard:
    """ASGI middleware. It refuses before any route is reached."""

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
        if _name_in(host) not in {*self._access.names, request.scope["server"][0]}:
            return _refusal(403, "This server does not answer to that name. Use the address that jigcell printed.")
        # A link on another site may open the page, but do no more.
        opening = request.scope["method"] == "GET" and request.scope["path"] == "/"
        elsewhere = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not opening
        if elsewhere or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal(403, "Requests from other sites are refused.")
        return None

    def _unauthorised(self, request: HTTPConnection) -> Response | None:
        token, cookie = self._access.token, f"jigcell-{request.scope['server'][1]}"
        if token is None:
            return None

        def right(given: str) -> bool:
            return secrets.compare_digest(given.encode(errors="replace"), token.encode())

        if request.scope["path"] == "/" and right(request.query_params.get("token", "")):
            # The token leaves the address bar, and with it the history and the screen.
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if right(request.cookies.get(cookie, "")) or right(bearer):
            return None
        return _refusal(401, "The token is missing or out of date. Open the whole address that jigcell printed.")


def _oversized(request: HTTPConnection) -> Response | None:
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        return _refusal(413, f"A request's body must state its length, of at most {MOST_BODY_BYTES} bytes.")
    return None


def _name_in(host: str) -> str | None:
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == host and "@" not in host else None


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)
