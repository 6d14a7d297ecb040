"""Takes the lid out from among the photos of the pieces."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from jigcell.app.box import Lid
from jigcell.config.errors import InputError
from jigcell.lid import piece_images, places_on_lid
from jigcell.lid.photo import lid_in
from jigcell.lid.recognition import Content, content_of
from jigcell.matching import match
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import Photo

_MAX_TRIED = 3
"""Photos in which the pieces are looked for. Each takes seconds."""


def other_than_lid(files: Sequence[Path], lid: Lid) -> list[Path]:
    if others := [file for file in files if not file.samefile(lid.path)]:
        return others
    raise InputError(f"{lid.path} is the lid, and there is no other photo. Give the photos of the pieces too.")


def without_lids(
    detections: Detections, given: Lid | None, warn: Callable[[str], None]
) -> tuple[Detections, Lid | None]:
    """Leave out the photos that show a picture and not pieces. Returns also the given lid, or else one of those."""
    if len(detections.photos) < 2:
        return detections, given
    contents = {photo: content_of(photo) for photo in detections.photos}
    suspects = sorted(filter(contents.get, contents), key=contents.__getitem__, reverse=True)
    rest = _without(detections, suspects)
    if not suspects or not rest.pieces:
        return detections, given
    matches = match([seen.piece for seen in rest.pieces], photos=rest.photo_numbers)
    paths = dict(zip(detections.photos, detections.files, strict=True))
    lid, left_out = given, []
    for number, photo in enumerate(suspects):
        image = lid_in(photo, paths[photo]) if number < _MAX_TRIED else None
        if image is not None and places_on_lid(image, matches, piece_images(rest)):
            warn(f"{photo.name} shows the puzzle's picture, so it is {'left out' if lid else 'used as the lid'}.")
            lid = lid or Lid(paths[photo], image)
        elif contents[photo] is Content.PICTURE:
            warn(f"Skipped {photo.name}, which shows a picture and no pieces on a plain background.")
        else:
            continue
        left_out.append(photo)
    return _without(detections, left_out), lid


def _without(detections: Detections, photos: Sequence[Photo]) -> Detections:
    names = {photo.name for photo in photos}
    merged = [view for view in detections.merged if names.isdisjoint((view.dropped.image, view.kept.image))]
    return replace(detections, photos=[photo for photo in detections.photos if photo not in photos], merged=merged)
