"""Joins new photos to those that a run has already, so that all their pieces can be matched together again."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jigcell.cell import RunState
from jigcell.config import InputError
from jigcell.console.assets import read_picture
from jigcell.console.guide.import_photos import PhotoSet
from jigcell.events import StoredPhoto
from jigcell.geometry.curves import as_curve, as_points, signed_area
from jigcell.geometry.pose import similarity
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import Detection, Photo, Reason
from jigcell.vision.piece import MAX_PIECES
from jigcell.vision.repeats import MIN_ARRANGED, RepeatedView, merge_repeats


class AlreadyKnown(InputError):
    """A photo of a built part shows pieces that the run has from another photo."""

    def __init__(self, photo: Photo) -> None:
        super().__init__(
            f"{photo.name} shows built pieces that are in other photos too. To go on from this photo, start a new "
            "guide with it and with new photos of the loose pieces."
        )
        self.photo = photo


def stored_photos(run_state: RunState) -> list[StoredPhoto]:
    """A run of the first release did not list its photos, but each of its pieces names one."""
    guided = run_state.guided
    names = {seen.photo: seen.name for seen in list(guided.seen.values())}
    return guided.photos.photos or [StoredPhoto(number=number, name=name) for number, name in sorted(names.items())]


def removable_photos(run_state: RunState) -> set[int]:
    """The numbers of the photos that have pieces in the run, none of them placed."""
    inventory, seen = run_state.inventory, run_state.guided.seen
    in_use, placed = ({seen[piece].photo for piece in list(each)} for each in (inventory.poses, inventory.placed))
    return in_use - placed


def with_new_photos(run_state: RunState, folder: Path, new: Sequence[Photo], gone: Collection[int]) -> PhotoSet:
    """No new view is merged with a piece that is `gone`. Raises `InputError` if the photos do not go together."""
    stored = stored_photos(run_state)
    old, ids = _restored(run_state, folder, stored, _typical_size([seen for p in new for seen in p.detections]))
    photos = [*old, *with_unique_sections(new, old)]
    if sum(len(photo.detections) for photo in photos) > MAX_PIECES:
        raise InputError(f"The photos hold over {MAX_PIECES:,} pieces, the limit. Assemble one puzzle at a time.")
    photo_of = {seen: number for number, photo in enumerate(photos) for seen in photo.detections}
    dropped: set[Detection] = set()
    twice = Counter[int]()
    present = [replace(p, detections=[seen for seen in p.detections if ids.get(seen) not in gone]) for p in photos]
    for views in _views_of_each(merge_repeats(present)[1]):
        known = [ids[seen] for seen in views if seen in ids]
        latest = max(views, key=lambda seen: photo_of[seen])
        if len(known) > 1 or latest in ids:
            continue
        if built := [seen for seen in views if seen.piece.built]:
            twice.update(photo_of[seen] for seen in built if seen is latest)
            kept = min(views, key=lambda seen: (seen not in ids, seen not in built))
            dropped |= {seen for seen in views if seen is not kept and seen not in built}
            continue
        # A loose piece may have been moved for its second photo. A placed one keeps the sides that it was joined by.
        placed = bool(known) and known[0] in run_state.inventory.placed
        kept = max(views, key=lambda seen: (placed and seen in ids, not seen.clipped, photo_of[seen]))
        ids |= dict.fromkeys([kept], *known) if known else {}
        dropped |= set(views) - {kept}
    if twice and (worst := twice.most_common(1)[0])[1] >= MIN_ARRANGED:
        raise AlreadyKnown(new[worst[0] - len(old)])
    merged = [
        photo.without([seen for seen in photo.detections if seen in dropped], Reason.SEEN_BETTER) for photo in photos
    ]
    first = max((photo.number for photo in stored), default=-1) + 1
    numbers = [*(photo.number for photo in stored), *range(first, first + len(new))]
    return PhotoSet(Detections(merged, []), numbers, ids, stored)


def _views_of_each(repeats: Sequence[RepeatedView]) -> list[list[Detection]]:
    others = defaultdict(list)
    for repeat in repeats:
        others[repeat.kept].append(repeat.dropped)
    return [[kept, *rest] for kept, rest in others.items()]


def _typical_size(detections: Sequence[Detection]) -> float:
    return float(np.sqrt(np.median([signed_area(seen.piece.outline) for seen in detections]))) if detections else 100.0


def _restored(
    run_state: RunState, folder: Path, stored: Sequence[StoredPhoto], size_px: float
) -> tuple[list[Photo], dict[Detection, int]]:
    """The run's photos as if they had just been read, with pieces of about that size; and each piece's id."""
    shapes = run_state.inventory.shapes
    px_per_mm = size_px / np.sqrt(np.median([shape.area_mm2 for shape in shapes] or [1]))
    ids: dict[Detection, int] = {}
    in_photo = defaultdict(list)
    for number, shape in enumerate(shapes):
        seen, piece = run_state.guided.seen[number], shape.to_piece()
        ring, outline = as_curve(seen.ring_px), as_curve(piece.outline)
        ring = np.interp(
            np.arange(len(outline)) * len(ring) / len(outline), np.arange(len(ring)), ring, period=len(ring)
        )
        # Matching corrects a photo's perspective, so it needs to know where in the photo each piece lay.
        lying = px_per_mm * (outline + ring.mean() / abs(similarity(outline, ring)))
        detection = Detection(replace(piece, outline=as_points(lying)), as_points(ring), seen.name)
        ids[detection] = number
        in_photo[seen.photo].append(detection)
    return [_photo(folder, photo, in_photo[photo.number]) for photo in stored], ids


def _photo(folder: Path, stored: StoredPhoto, detections: list[Detection]) -> Photo:
    path = folder / "photos" / f"{stored.number}.jpg"
    if (picture := read_picture(path)) is None:
        raise InputError(f"The copy of {stored.name}, {path}, is missing or damaged. Restore it, or start a new guide.")
    return Photo(stored.name, (picture.shape[1], picture.shape[0]), detections, [], path.read_bytes(), 1.0)


def with_unique_sections(new: Sequence[Photo], old: Sequence[Photo]) -> list[Photo]:
    """Each photo numbers its built sections from 0."""
    photos = list(old)
    for photo in new:
        first = 1 + max((s.piece.built.section for p in photos for s in p.detections if s.piece.built), default=-1)
        detections = [
            replace(seen, piece=replace(seen.piece, built=cell._replace(section=first + cell.section)))
            if (cell := seen.piece.built)
            else seen
            for seen in photo.detections
        ]
        photos.append(replace(photo, detections=detections))
    return photos[len(old) :]
