"""The guide's own routes, as docs/guide.md lists them."""

from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response
from starlette.requests import ClientDisconnect

from jigcell.console.guide.album import album, marked_photo
from jigcell.console.guide.known_photos import removable_photos, stored_photos
from jigcell.console.guide.page import Guide, StepReply
from jigcell.console.guide.uploads import PhotoKind, Uploads
from jigcell.console.shared_state import Declined
from jigcell.outputs import LID_COPY

UPLOAD_PATH = "/api/uploads"
_MAX_NAME = 255  # As in most file systems.


def add_guide_routes(app: FastAPI, guide: Guide) -> None:
    @app.post("/api/reply", status_code=204)
    async def reply(
        step: Annotated[int, Body()],
        reply: Annotated[StepReply, Body()],
        box_pieces: Annotated[int | None, Body()] = None,
    ) -> None:
        guide.reply(step, reply, box_pieces)

    @app.post("/api/stop", status_code=204)
    async def stop() -> None:
        guide.dismiss()

    @app.get("/api/photos/{number}.jpg")
    def photo(number: int) -> Response:
        return _stored(guide, f"photos/{number}.jpg")

    @app.get("/api/lid.jpg")
    def lid() -> Response:
        return _stored(guide, LID_COPY)

    @app.get("/api/marked/{number}.jpg")
    def marked(number: int) -> Response:
        return _jpeg(marked_photo(guide.run_state, guide.folder, number) if guide.folder else None)

    _add_uploading(app, guide)


def _add_uploading(app: FastAPI, guide: Guide) -> None:
    def uploads() -> Uploads:
        if guide.uploads is None or guide.summary:
            raise Declined("The guide has ended. Start it again with jigcell resume, and then add photos.")
        return guide.uploads

    @app.get("/api/album")
    def photos() -> dict[str, Any]:
        return album(guide.run_state, uploads())

    @app.post(UPLOAD_PATH, status_code=204)
    async def upload(
        request: Request, name: Annotated[str, Query(min_length=1, max_length=_MAX_NAME)], kind: PhotoKind = "pieces"
    ) -> None:
        try:
            content = await request.body()
        except ClientDisconnect:
            raise Declined(f"{name} did not arrive whole. Send it again.") from None
        await run_in_threadpool(uploads().add, name, kind, content, {p.name for p in stored_photos(guide.run_state)})

    @app.post("/api/discard", status_code=204)
    def discard(upload: Annotated[int | None, Body()] = None, photo: Annotated[int | None, Body()] = None) -> None:
        if guide.taking_photos:
            raise Declined("The photos are being taken in. Remove it afterwards.")
        if upload is not None:
            uploads().remove(upload)
        elif photo is not None and photo in removable_photos(guide.run_state):
            uploads().toggle_unwanted(photo)
        else:
            raise Declined("Only a photo whose pieces are all still loose can be removed.")

    @app.get("/api/uploads/{number}/{page}.jpg")
    def finding(number: int, page: int) -> Response:
        readings = (each.reading for each in uploads().waiting if each.number == number)
        findings = (finding for reading in readings if reading for finding in reading.findings)
        return _jpeg(next((picture for photo, picture in findings if photo.number == page), None))


def _stored(guide: Guide, name: str) -> Response:
    if not (guide.folder and (guide.folder / name).is_file()):
        raise HTTPException(404)
    return FileResponse(guide.folder / name, media_type="image/jpeg")


def _jpeg(content: bytes | None) -> Response:
    if content is None:
        raise HTTPException(404)
    return Response(content, media_type="image/jpeg")
