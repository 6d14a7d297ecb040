"""The routes, as docs/console.md lists them. Commands are `async`, so that none waits for a worker thread."""

import zlib
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Body, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response

from jigcell.cell.operator import OperatorCommand, Order
from jigcell.console.assets import STATIC, atlas, matrix_scores, render_page
from jigcell.console.guide.page import Guide
from jigcell.console.guide.routes import add_guide_routes
from jigcell.console.report import REPORT
from jigcell.console.robot_console import RobotConsole
from jigcell.console.shared_state import Declined, SharedState
from jigcell.events import Jogged, LoadAnswer
from jigcell.vision.drawing import encoded
from jigcell.vision.raster import Image, shrink

MAX_JOG = 100  # In millimetres or degrees. Assumed.
_ATLAS_PX = 4000  # Tablets decode no more than 4096 squared.
_CAMERA_PX = 900  # Roughly the width of the camera's picture as it is sent. Assumed.
_MAX_PAGE_NAME = 32
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
"""Listed here because Windows guesses media types from its registry, and often wrongly."""


def page_app(page_name: str) -> FastAPI:
    """An application that serves that page and the static files, and explains the requests that it refuses."""
    app = FastAPI(openapi_url=None)
    assets = {path.name: path for path in STATIC.iterdir() if path.suffix in _MEDIA_TYPES}

    @app.get("/")
    def page() -> Response:
        return HTMLResponse(render_page(page_name))

    @app.get("/static/{name}")
    def asset(name: str) -> Response:
        return _file(assets.get(name), _MEDIA_TYPES.get(Path(name).suffix, ""))

    @app.exception_handler(Declined)
    async def declined(_: Request, error: Declined) -> Response:
        return JSONResponse({"detail": str(error)}, 409)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 422)

    return app


def camera_jpeg(frame: Image) -> bytes:
    return encoded(shrink(frame, max(1, round(max(frame.shape) / _CAMERA_PX))), ".jpg")


def make_app(shared: SharedState) -> FastAPI:
    app = page_app(shared.page)
    _add_reading(app, shared)
    _add_leaving(app, shared)
    if isinstance(shared, RobotConsole):
        _add_controls(app, shared)
    if isinstance(shared, Guide):
        add_guide_routes(app, shared)
    return app


def _add_reading(app: FastAPI, shared: SharedState) -> None:
    @app.get("/api/news")
    def news(
        after: Annotated[int, Query(ge=0)] = 0,
        page: Annotated[str, Query(max_length=_MAX_PAGE_NAME)] = "",
        has_ending: bool = False,
    ) -> Response:
        if page:
            shared.pages.polled(page, has_ending)
        return Response(shared.news(after), media_type="application/json")

    @app.get("/api/matrix")
    def matrix() -> Response:
        return JSONResponse(matrix_scores(shared.cell.matches if shared.cell else None))

    @app.get("/api/atlas.jpg")
    def portraits(pieces: Annotated[int, Query(ge=1, le=20_000)]) -> Response:
        if shared.folder is None:
            raise HTTPException(404)
        return Response(atlas(shared.folder, pieces, _ATLAS_PX), media_type="image/jpeg")

    @app.get("/api/report.html")
    def report() -> Response:
        return _file(shared.folder and shared.folder / REPORT, "text/html", download_as=REPORT)


def _add_leaving(app: FastAPI, shared: SharedState) -> None:
    app.post("/api/end", status_code=204)(_async_route(shared.request_exit))

    @app.post("/api/closed", status_code=204)
    async def closed(page: Annotated[str, Query(max_length=_MAX_PAGE_NAME)]) -> None:
        shared.pages.closed(page)


def _add_controls(app: FastAPI, console: RobotConsole) -> None:
    command = partial(app.post, status_code=204)
    for action in (console.stop, console.pause, console.resume, console.step):
        command(f"/api/{action.__name__}")(_async_route(action))
    command("/api/add")(_async_route(console.add_pieces))

    @app.get("/api/camera.jpg")
    def camera(unless: str = "") -> Response:
        frame = console.frame
        if frame is None or (tag := f"{zlib.crc32(frame[::16, ::16].tobytes()):x}") == unless:
            return Response(status_code=204)
        return Response(camera_jpeg(frame), headers={"X-Frame": tag}, media_type="image/jpeg")

    @command("/api/jog")
    async def jog(
        axis: Annotated[Literal["x", "y", "turn"], Body()],
        by: Annotated[float, Body(ge=-MAX_JOG, le=MAX_JOG, strict=True)],
    ) -> None:
        console.jog(Jogged(axis=axis, by=by))

    @command("/api/load")
    async def load(request: Annotated[str, Body()], answer: Annotated[LoadAnswer, Body()]) -> None:
        console.answer_load(request, answer)

    @command("/api/order")
    async def order(
        answer: Annotated[Order, Body()],
        piece: Annotated[int, Body()],
        trial: Annotated[int | None, Body()] = None,
        may_lift: Annotated[bool, Body()] = True,
    ) -> None:
        console.order(OperatorCommand(answer, piece, trial), may_lift)


def _async_route(action: Callable[[], None]) -> Callable[[], Awaitable[None]]:
    async def route() -> None:
        action()

    return route


def _file(path: Path | None, media_type: str, download_as: str | None = None) -> Response:
    if path is None or not path.is_file():
        raise HTTPException(404)
    return FileResponse(path, media_type=media_type, filename=download_as)
