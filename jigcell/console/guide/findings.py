"""Tells a puzzler what one photo shows, and whether to take it again."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jigcell.console.wording import counted
from jigcell.events import StoredPhoto
from jigcell.geometry.curves import Points, resample, signed_area
from jigcell.lid.photo import reduced
from jigcell.lid.recognition import Content, content_of
from jigcell.vision.blobs import elongation
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import HARMLESS, Photo, Reason, Reject
from jigcell.vision.drawing import ALERT, SEAM, Colour, draw_lines, encoded
from jigcell.vision.left_out import lost_pieces
from jigcell.vision.raster import Image, as_bgr, rescaled
from jigcell.vision.touching import has_two_knobs_on_a_side
from jigcell.vision.visibility import best_card, is_spoiled

# All assumed.
_MIN_PIECE_PX = 70  # Smaller pieces are often found, but match poorly.
_MAX_SPOILED_SHARE = 0.5
_MIN_BUILT_PIECES = 5  # A clump of so many may be a built part.
_MAX_ELONGATION = 5  # A longer shape is the edge of a card or a table.
_FEW = 4  # A photo of the wrong kind yields no more false pieces than this.
_RING_POINTS = 48
_SHOWN_PX = 1200
_FOUND: Colour = (255, 194, 76)


def describe(photo: Photo, number: int) -> StoredPhoto:
    missed = _missed(photo)
    rings = [resample(rescaled(r.outline_px, photo.preview_scale), _RING_POINTS, closed=True) for r, _ in missed]
    return StoredPhoto(
        number=number,
        name=photo.name,
        summary=_summary(photo),
        advice=list(_advice(photo, missed)),
        missed_px=[ring.round().tolist() for ring in rings],
    )


def marked(picture: Image, found_px: Sequence[Points], photo: StoredPhoto) -> bytes:
    """A JPEG of the photo, with its pieces outlined in blue and what was left out in orange."""
    canvas = as_bgr(reduced(picture, _SHOWN_PX)).copy()
    scale, width_px = canvas.shape[1] / picture.shape[1], max(2, max(canvas.shape) // 300)
    for rings, colour, weight in ((found_px, _FOUND, 1), (photo.missed_px, ALERT, 2)):
        lines = [rescaled(np.array(ring), scale) for ring in rings]
        draw_lines(canvas, lines, SEAM, (weight + 1) * width_px)  # A dark border shows on a surface of any colour.
        draw_lines(canvas, lines, colour, weight * width_px)
    return encoded(canvas, ".jpg")


def _missed(photo: Photo) -> list[tuple[Reject, int]]:
    """The rejects that may be pieces, each with about how many."""
    rejects = [r for r in photo.rejects if r.reason is Reason.CLUMP or elongation(r.outline_px) < _MAX_ELONGATION]
    counts = ((reject, lost_pieces(Detections([replace(photo, rejects=[reject])], []))[0]) for reject in rejects)
    return [(reject, count) for reject, count in counts if count] if photo.detections else []


def _summary(photo: Photo) -> str:
    sections = Counter(seen.piece.built.section for seen in photo.detections if seen.piece.built)
    loose = len(photo.detections) - sections.total()
    repeats = sum(reject.reason in HARMLESS - {Reason.MARKER} for reject in photo.rejects)
    parts = []
    if sections:
        built = "a built part" if len(sections) == 1 else f"{len(sections)} built parts"
        parts.append(f"{built} of {counted(sections.total(), 'piece')}")
    if loose:
        parts.append(counted(loose, "loose piece" if sections else "piece"))
    if repeats:
        parts.append(f"{counted(repeats, 'piece')} already counted")
    return f"Found {', and '.join(parts) or 'no pieces'}"


def _advice(photo: Photo, missed: Sequence[tuple[Reject, int]]) -> Iterator[str]:
    if mistake := _other_kind(photo):
        yield mistake
        return
    if not photo.detections:
        if not any(reject.reason in HARMLESS - {Reason.MARKER} for reject in photo.rejects):
            yield "Take it again from straight above, with the pieces apart on a plain surface of another colour."
        return
    counts = Counter[Reason]()
    for reject, count in missed:
        counts[reject.reason if reject.reason in (Reason.CLUMP, Reason.CUT_OFF) else Reason.SHAPE] += count
    if touching := counts[Reason.CLUMP]:
        built = " If they are a built part, add the photo as one." if touching >= _MIN_BUILT_PIECES else ""
        yield f"About {counted(touching, 'piece')} touch or overlap. Move them apart, and photograph them again.{built}"
    if cut_off := counts[Reason.CUT_OFF]:
        yield f"The photo's edge cuts off {counted(cut_off, 'piece')}. Make sure that another photo shows each whole."
    if unclear := counts[Reason.SHAPE]:
        yield f"Left out {counted(unclear, 'shape')}, in orange. Photograph any piece there on {_surface(photo)}."
    loose = [seen for seen in photo.detections if not seen.piece.built]
    if np.median([math.sqrt(abs(signed_area(seen.outline_px))) for seen in photo.detections]) < _MIN_PIECE_PX:
        yield "The pieces are too small to match well. Take it again from closer, or at a higher resolution."
    elif sum(is_spoiled(seen.piece, photo.surface_lab) for seen in loose) > _MAX_SPOILED_SHARE * len(loose):
        yield f"Many edges are hard to see. The guide will ask less if you take it again on {_surface(photo)}."


def _other_kind(photo: Photo) -> str | None:
    """Advice for a photo that seems to have been added as the wrong kind."""
    if any(seen.piece.built for seen in photo.detections):
        return None
    found = photo.detections
    block = len(found) <= _FEW and any(has_two_knobs_on_a_side(seen.piece) for seen in found)
    if block or sum(seen.split for seen in found) > max(_FEW, len(found) / 2):
        return "This looks like joined pieces, or a picture. If so, remove it, and add it as a built part or the lid."
    content = content_of(photo)
    if content is Content.PICTURE or (content is Content.UNCLEAR and len(found) <= _FEW):
        return "The surface is not plain. If this is the box, remove it, and add it as the lid. If not, take it again."
    return None


def _surface(photo: Photo) -> str:
    colours = [seen.piece.colours[::4] for seen in photo.detections if seen.piece.colours is not None]
    if not colours or photo.surface_lab is None:
        return "a surface of another colour"
    return f"{best_card(np.concatenate(colours), [photo.surface_lab])} card"
