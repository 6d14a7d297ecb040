"""Finds the pieces that are in more than one photo, and keeps the best view of each.

Shape alone never shows two views to be one piece, since dies repeat their shapes. Either the print must agree too, or
several pieces must lie in the same arrangement in both photos.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.geometry.pose import similarity
from jigcell.vision.detect import Detection, Photo, Reason
from jigcell.vision.likeness import MIN_DETAIL, Face, Likeness, compare, faces_in, most_alike
from jigcell.vision.partial_views import PartialSearch
from jigcell.vision.piece import corner_cost
from jigcell.vision.raster import Float32Array
from jigcell.vision.visibility import MIN_CONTRAST, contrast

# Chosen by trial on real sets and their pieces pasted on other card. `benchmarks.repeats` checks them.
MIN_PATTERN = 0.78
"""The prints of different pieces correlated by up to 0.6, and 98% of repeats by over this."""
MIN_SPOILED_OUTLINE = 0.4
"""The share of the outlines that must coincide where the prints agree. One view may be badly spoiled."""
MIN_OUTLINE = 0.85
"""The same, where the prints are too plain to tell."""
MIN_FAINT_PATTERN = 0.5
"""Enough for a piece in a photo whose other pieces are mostly repeats."""
MIN_ARRANGED = 3
"""Pieces that must lie alike in two photos to show an overlap."""

_CANDIDATES = 4
_MIN_SIGNATURE = 0.55
_MAX_SHORTFALL = 0.03
"""A candidate is compared only if its signature is this close to the best, for both views."""
_MAX_SHIFT = 0.3
"""How far a piece may lie from where the overlap puts it, in piece sizes. A tilted camera moves it."""
_MAX_TWIST = 0.25
"""The same for its turn in radians, and its relative size."""
_MAX_GUESSES = 200
_FEW_PIECES = 4
_MIN_RETAKE_SHARE = 0.15
_OTHER_CARD = 25.0
"""Surfaces that differ by more, in CIELAB units, are not one surface in other light."""
_MAX_SEARCHED = 30
"""Views searched for as partial ones, at about 50 ms each. More in odd photos are just how the puzzle was taken."""

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class RepeatedView:
    dropped: Detection
    kept: Detection


@dataclass(frozen=True, eq=False)
class _Views:
    faces: list[Face]
    photo: NDArray[np.intp]
    centres: Curve
    sizes: NDArray[np.float64]
    surfaces: Float32Array


def merge_repeats(photos: Sequence[Photo]) -> tuple[list[Photo], list[RepeatedView]]:
    """The photos with one view left of each piece, and the views that were dropped."""
    # A mask has no print, so it can only be recognised by its arrangement.
    used = [n for n, photo in enumerate(photos) if len(photo.detections) >= (1 if photo.preview else MIN_ARRANGED)]
    if len(used) < 2:
        return list(photos), []
    seen = [(photos[n], detection) for n in used for detection in photos[n].detections]
    faces = [face for n in used for face in faces_in(photos[n])]
    owners = np.repeat(used, [len(photos[n].detections) for n in used])
    centres, sizes = np.array([face.centre_px for face in faces]), np.array([face.size_px for face in faces])
    surfaces = np.array([photo.surface_lab or (0, 0, 0) for photo, _ in seen], np.float32)
    views = _Views(faces, owners, centres, sizes, surfaces)

    candidates, strong = _candidates(views)
    pairs, overlapping, merged = set[Pair](), list[int](), list(photos)
    for (first, second), (turn, shift), arranged in _overlaps(views, photos, candidates):
        pairs |= arranged
        overlapping += [first, second]
        merged[first] = _excusing_cut_off(merged[first], views, second, turn, shift)
        merged[second] = _excusing_cut_off(merged[second], views, first, 1 / turn, -shift / turn)

    repeats = []
    for group in _groups(views, pairs | _same_print(views, strong, overlapping)):
        best = _best_view([seen[view] for view in group])
        repeats += [RepeatedView(seen[view][1], best) for view in group if seen[view][1] is not best]
    dropped = {repeat.dropped for repeat in repeats}
    return [
        photo.without([d for d in photo.detections if d in dropped], Reason.SEEN_BETTER) for photo in merged
    ], repeats


def _candidates(views: _Views) -> tuple[dict[Pair, complex], dict[Pair, complex]]:
    """Pairs that look alike, with the turn from the first to the second; and those that look most alike in print."""
    others, scores, turns = most_alike(views.faces, _CANDIDATES)
    best = scores.max(axis=1)
    candidates: dict[Pair, complex] = {}
    strong: dict[Pair, complex] = {}
    for view, rank in np.ndindex(others.shape):
        other, turn = int(others[view, rank]), complex(turns[view, rank])
        pair, turn = ((view, other), turn) if view < other else ((other, view), turn.conjugate())
        candidates[pair] = turn
        if scores[view, rank] > max(_MIN_SIGNATURE, max(best[view], best[other]) - _MAX_SHORTFALL):
            strong[pair] = turn
    return candidates, strong


def _is_same_print(likeness: Likeness) -> bool:
    return likeness.detail > MIN_DETAIL and likeness.pattern > MIN_PATTERN and likeness.outline > MIN_SPOILED_OUTLINE


def _same_print(views: _Views, candidates: dict[Pair, complex], overlapping: Sequence[int]) -> set[Pair]:
    """The views whose prints agree. A photo that mostly repeats others, and is not just `overlapping`, is a retake."""
    faces = views.faces
    compared = {(a, b): compare(faces[a], faces[b], turn) for (a, b), turn in candidates.items()}
    pairs = {pair for pair, likeness in compared.items() if _is_same_print(likeness)}
    if 10 * sum(views.photo[a] == views.photo[b] for a, b in pairs) > len(pairs):
        return set()  # Twins in one photo: the box holds two copies of a puzzle, or the print repeats.

    counts, found = np.bincount(views.photo), np.isin(np.arange(len(faces)), list(pairs))
    in_retake = (2 * np.bincount(views.photo, found) >= counts)[views.photo] & ~found
    in_retake &= ~np.isin(views.photo, overlapping)
    for (a, b), likeness in compared.items():
        if (in_retake[a] or in_retake[b]) and likeness.outline > MIN_OUTLINE and likeness.pattern > MIN_FAINT_PATTERN:
            pairs.add((a, b))
            found[[a, b]] = True
    # A badly spoiled outline hides a view from the first search, and those are the pieces that get photographed again.
    if wanted := _maybe_spoiled_repeats(views, found, overlapping):
        search = PartialSearch(faces)
        for view in wanted:
            others = np.flatnonzero(~found & (views.photo != views.photo[view])).tolist()
            for other, likeness in search.tries(view, others) if others and not found[view] else ():
                if _is_same_print(likeness):
                    pairs.add((view, other))
                    found[[view, other]] = True
                    break
    return pairs


def _maybe_spoiled_repeats(views: _Views, found: NDArray[np.bool_], overlapping: Sequence[int]) -> list[int]:
    """The other views in photos that look like a second try: with some repeats, few pieces, or another surface."""
    counts = np.bincount(views.photo)[views.photo]
    repeating = np.bincount(views.photo, found)[views.photo] > _MIN_RETAKE_SHARE * counts
    odd = (counts <= _FEW_PIECES) | (contrast(views.surfaces, np.median(views.surfaces, axis=0).tolist()) > _OTHER_CARD)
    wanted = repeating | odd if odd.sum() <= _MAX_SEARCHED else repeating
    chosen = np.flatnonzero(wanted & ~found & ~np.isin(views.photo, overlapping))
    return [int(view) for view in chosen[np.argsort(counts[chosen], kind="stable")][:_MAX_SEARCHED]]


def _overlaps(
    views: _Views, photos: Sequence[Photo], candidates: dict[Pair, complex]
) -> Iterator[tuple[Pair, tuple[complex, complex], set[Pair]]]:
    """Each two photos that overlap, the map z -> turn * z + shift between their pixels, and the views in both."""
    by_photos = defaultdict[Pair, list[Pair]](list)
    for a, b in candidates:
        by_photos[views.photo[a], views.photo[b]].append((a, b))
    for (first, second), pairs in by_photos.items():
        if first == second or len(pairs) < MIN_ARRANGED:
            continue
        if not (fit := _common_motion(views, np.array(pairs), np.array([candidates[pair] for pair in pairs]))):
            continue
        turn, shift = fit
        mine, theirs = np.flatnonzero(views.photo == first), np.flatnonzero(views.photo == second)
        moved = turn * views.centres[mine] + shift
        apart = np.abs(moved[:, None] - views.centres[theirs]) / views.sizes[theirs]
        same = {
            (int(a), int(b))
            for a, b, distance in zip(mine, theirs[apart.argmin(axis=1)], apart.min(axis=1), strict=True)
            if distance < _MAX_SHIFT and _may_be_same(compare(views.faces[a], views.faces[b], turn / abs(turn)))
        }
        # Pieces in neat rows can agree by chance, but not most of those that the other photo should show.
        margins = _from_frame(moved, photos[second]) / views.sizes[theirs].mean()
        if len(same) >= max(MIN_ARRANGED, 0.75 * np.sum(margins > 1)):
            yield (first, second), fit, same


def _common_motion(views: _Views, pairs: NDArray[np.intp], turns: Curve) -> tuple[complex, complex] | None:
    """The similarity transform that most of the pairs agree on, in place, turn and size, by RANSAC."""
    a, b = pairs.T
    source, goal, turns = views.centres[a], views.centres[b], turns * views.sizes[b] / views.sizes[a]
    i, j = np.nonzero((a[:, None] < a) & (b[:, None] != b))
    guesses = (goal[j] - goal[i]) / (source[j] - source[i])
    plausible = np.flatnonzero(np.maximum(np.abs(guesses / turns[i] - 1), np.abs(guesses / turns[j] - 1)) < _MAX_TWIST)
    if not len(plausible):
        return None
    plausible = plausible[:: 1 + len(plausible) // _MAX_GUESSES]
    i, guesses = i[plausible, None], guesses[plausible, None]
    agree = np.abs(guesses * (source - source[i]) + goal[i] - goal) < _MAX_SHIFT * views.sizes[b]
    agree &= np.abs(guesses / turns - 1) < _MAX_TWIST
    best = agree[agree.sum(axis=1).argmax()]
    if best.sum() < MIN_ARRANGED:
        return None
    turn = similarity(source[best], goal[best])
    return turn, complex(np.mean(goal[best] - turn * source[best]))


def _may_be_same(likeness: Likeness) -> bool:
    plain = likeness.detail < 2 * MIN_DETAIL or likeness.pattern > MIN_FAINT_PATTERN
    return _is_same_print(likeness) or (plain and likeness.outline > MIN_OUTLINE)


def _from_frame(points: Curve, photo: Photo) -> NDArray[np.float64]:
    """How far inside the photo each point lies, in pixels."""
    return np.asarray(np.minimum(as_points(points), photo.size_px - as_points(points)).min(axis=1))


def _excusing_cut_off(photo: Photo, views: _Views, other: int, turn: complex, shift: complex) -> Photo:
    """The photo without complaints about cut-off pieces that the `other` photo shows whole."""
    centres, sizes = views.centres[views.photo == other], views.sizes[views.photo == other]
    rejects = [
        replace(reject, reason=Reason.SEEN_BETTER)
        if (np.abs(turn * as_curve(reject.outline_px)[:, None] + shift - centres).max(axis=0) < 1.2 * sizes).any()
        else reject
        for reject in photo.rejects
    ]
    return replace(photo, rejects=rejects)


def _groups(views: _Views, pairs: set[Pair]) -> Iterator[NDArray[np.intp]]:
    """The views of each repeated piece. A group with two views in one photo holds a mistake, and is left alone."""
    a, b = np.array(list(pairs), np.intp).reshape(-1, 2).T
    labels = csgraph.connected_components(coo_array((np.ones(len(a)), (a, b)), (len(views.faces),) * 2), False)[1]
    for label in np.unique(labels[a]):
        group = np.flatnonzero(labels == label)
        if len(set(views.photo[group])) == len(group):
            yield group


def _best_view(views: Sequence[tuple[Photo, Detection]]) -> Detection:
    """The view whose edge shows best and is most like a piece's. Among equals, the most central shows least wall."""
    # A view lacks the print that it took for surface, so each surface is judged by the colours of all the views.
    colours = [detection.piece.colours for _, detection in views if detection.piece.colours is not None]

    def faults(view: tuple[Photo, Detection]) -> float:
        photo, detection = view
        hidden = 0.0
        if colours and photo.surface_lab:
            hidden = float(np.mean(contrast(np.concatenate(colours), photo.surface_lab) < MIN_CONTRAST))
        middle = complex(*photo.size_px) / 2
        off_axis = abs(complex(detection.x, detection.y) / middle - 1)
        reliability = 1.0 if detection.piece.reliability is None else float(detection.piece.reliability.mean())
        doubt = hidden + 1 - reliability + 0.04 * corner_cost(detection.piece)
        return doubt + detection.clipped + 0.1 * detection.split + 0.02 * off_axis

    return min(views, key=faults)[1]
