"""The setup page's routes, as docs/setup.md lists them. Commands are `async`, so that none waits for a thread."""

from functools import partial
from typing import Annotated, Literal

from fastapi import Body, FastAPI
from fastapi.responses import JSONResponse, Response

from jigcell.calibration.boards import target_pdf
from jigcell.console.routes import MAX_JOG, camera_jpeg, page_app
from jigcell.console.setup_page import Axis, GoTo, Jog, Layout, OpenStep, Reply, SetupPage
from jigcell.console.shared_state import Declined

MAX_Z_JOG_MM = 10
"""A round limit, because a nozzle with no switch cannot feel the table."""
_Number = Annotated[int, Body()]
_Text = Annotated[str, Body(max_length=500)]
_Share = Annotated[float, Body(ge=0, le=1)]


def make_setup_app(page: SetupPage) -> FastAPI:
    app = page_app("setup.html")

    @app.get("/api/setup")
    async def status() -> Response:
        return JSONResponse(page.status())

    @app.get("/api/camera.jpg")
    def camera() -> Response:
        if (frame := page.frame) is None:
            return Response(status_code=204)
        return Response(camera_jpeg(frame[1]), headers={"X-Frame": str(frame[0])}, media_type="image/jpeg")

    @app.get("/target-{paper}.pdf")
    def target(paper: Literal["a4", "letter"]) -> Response:
        headers = {"Content-Disposition": f'attachment; filename="target-{paper}.pdf"'}
        return Response(target_pdf(paper), headers=headers, media_type="application/pdf")

    _add_commands(app, page)
    return app


def _add_commands(app: FastAPI, page: SetupPage) -> None:
    command = partial(app.post, status_code=204)

    @command("/api/stop")
    async def stop() -> None:
        page.stop()

    @command("/api/leave")
    async def leave() -> None:
        page.leave()

    @command("/api/reply")
    async def reply(prompt: _Number, choice: _Text, text: _Text = "") -> None:
        page.send(prompt, Reply(choice, text.strip()))

    @command("/api/jog")
    async def jog(
        prompt: _Number, axis: Annotated[Axis, Body()], by: Annotated[float, Body(ge=-MAX_JOG, le=MAX_JOG, strict=True)]
    ) -> None:
        if axis == "z" and abs(by) > MAX_Z_JOG_MM:
            raise Declined(f"The nozzle goes up or down by at most {MAX_Z_JOG_MM} mm at a time. Choose a smaller step.")
        page.send(prompt, Jog(axis, by))

    @command("/api/go")
    async def go(prompt: _Number, frame: _Number, across: _Share, down: _Share) -> None:
        page.send(prompt, GoTo(frame, across, down))

    @command("/api/open")
    async def open_step(prompt: _Number, step: _Text) -> None:
        page.send(prompt, OpenStep(step))

    @command("/api/layout")
    async def layout(prompt: _Number, layout: Layout) -> None:
        page.send(prompt, layout)
