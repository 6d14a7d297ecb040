"""The guide's own routes, as docs/guide.md lists them."""

from typing import Annotated

from fastapi import Body, FastAPI, HTTPException
from fastapi.responses import FileResponse, Response

from jigcell.console.guide.page import Guide, StepReply

UPLOAD_PATH = "/api/photos"
MAX_UPLOAD_BYTES = 50_000_000


def add_guide_routes(app: FastAPI, guide: Guide) -> None:
    @app.get("/api/photos/{number}.jpg")
    def photo(number: int) -> Response:
        if not (guide.folder and (path := guide.folder / "photos" / f"{number}.jpg").is_file()):
            raise HTTPException(404)
        return FileResponse(path, media_type="image/jpeg")

    @app.post("/api/reply", status_code=204)
    async def reply(step: Annotated[int, Body()], reply: Annotated[StepReply, Body()]) -> None:
        guide.reply(step, reply)

    @app.post("/api/stop", status_code=204)
    async def stop() -> None:
        guide.stop()
