"""Turns the pieces' places on the lid into evidence about joins, and checks that evidence against their shapes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from jigcell.lid.faces import Faces, PieceImage, as_lab, cut_faces
from jigcell.lid.places import locate
from jigcell.lid.registration import register
from jigcell.matching import COST_CAP, Matches
from jigcell.matching.sides import Floats, Ids
from jigcell.matching.table import as_costs
from jigcell.solver import Layout, Placement
from jigcell.vision.raster import Image

MAX_LID_PIECES = 3_000
"""Time and memory grow with the square of the count."""

# Chosen by trial on the development seeds of benchmarks/lid.py.
_MIN_PROBABILITY, _SURE = 0.004, 0.8
_WEIGHT = 1.5
"""Scales the lid's nats to the matcher's, which are overconfident."""
_SURE_JOIN_NATS = 7.0
"""Taken off a join that the lid is sure of, so that it is a good join even if an outline is spoiled."""
_ERROR_RATE = 0.01
"""How often the lid is taken to be wrong about a join. This bounds what it can hold against one."""
_MIN_CANDIDATE_RATIO = 3.0
"""A pair that is not on the matcher's shortlist is added if the lid makes it this many times as likely."""
_MIN_AGREEMENT_NATS = 12.0
"""A puzzle with fewer pieces than this has too few joins to give it, and needs one nat for each piece."""
_MIN_CHROMA = 2.0
"""A picture whose a and b vary less than this, in CIELAB units, is grey."""


class Place(NamedTuple):
    """Where a piece may be on the lid. Rows and columns have an arbitrary origin."""

    piece: int
    row: int
    col: int
    top: int
    probability: float


def places_on_lid(lid: Image, matches: Matches, images: Iterable[PieceImage | None]) -> list[Place]:
    """The likely places of the pieces, or none if this is not their lid. `images` has an entry for each piece."""
    if len(matches.pieces) > MAX_LID_PIECES:
        return []
    picture, faces = as_lab(lid), cut_faces(matches, images)
    if picture[..., 1:].std(axis=(0, 1)).max() < _MIN_CHROMA or _is_grey(faces):
        picture[..., 1:] = faces.colours[..., 1:] = 0
    if (grid := register(picture, faces)) is None:
        return []
    found = locate(picture, faces, grid, matches.table.flat)
    tops, slots = np.nonzero(found.probability > _MIN_PROBABILITY)
    places = [
        Place(top // 4, int(slot.imag), int(slot.real), top % 4, round(probability, 3))
        for top, slot, probability in zip(
            tops.tolist(), found.slots[slots].tolist(), found.probability[tops, slots].tolist(), strict=True
        )
    ]
    return places if _agreement_nats(matches, places) > min(_MIN_AGREEMENT_NATS, len(faces)) else []


def with_lid(matches: Matches, places: Sequence[Place]) -> Matches:
    """Change each join's cost by the log of how much likelier the lid makes it. A piece with no place gets none."""
    if not places:
        return matches
    table, count = matches.table, len(matches.sides)
    joined = _join_probabilities(places, count)
    likely = joined.tocoo()
    a, b = (ids[(likely.row < likely.col) & (count * likely.data > _MIN_CANDIDATE_RATIO)] for ids in likely.coords)
    pairs, costs = matches.candidate_pairs()
    new = ~np.isin(a * np.intp(count) + b, pairs @ [count, 1]) & (a // 4 != b // 4) & _may_join(matches, a, b)
    a, b = a[new].astype(np.intp), b[new].astype(np.intp)
    if len(a):
        pairs = np.vstack([pairs, np.column_stack([a, b])])
        costs = np.append(costs, as_costs(matches.scores(matches.sides, a, b)) + table.inside[a] + table.inside[b])
    on_lid = np.bincount([p.piece for p in places], [p.probability for p in places], count // 4).clip(0, 1)
    probabilities = joined[pairs[:, 0], pairs[:, 1]]
    ratios = count * probabilities + 1 - on_lid[pairs // 4].prod(axis=1)
    revised = costs - _WEIGHT * np.log((1 - _ERROR_RATE) * ratios + _ERROR_RATE) - _SURE_JOIN_NATS * probabilities**2
    return replace(matches.with_costs(pairs, revised.clip(0.01, np.maximum(costs, COST_CAP))), before_lid=table)


def lid_layouts(places: Sequence[Place]) -> list[Layout]:
    """The layout of the pieces whose places are sure, if any. Given it as `previous`, the solver keeps it upright."""
    by_slot = {(p.row, p.col): p for p in places if p.probability > _SURE}
    if not by_slot:
        return []
    (top, left), (bottom, right) = np.min(list(by_slot), axis=0).tolist(), np.max(list(by_slot), axis=0).tolist()
    placements = (Placement(p.piece, p.row - top, p.col - left, p.top) for _, p in sorted(by_slot.items()))
    return [Layout(bottom - top + 1, right - left + 1, tuple(placements))]


def count_sure(places: Sequence[Place]) -> int:
    return sum(place.probability > _SURE for place in places)


def _is_grey(faces: Faces) -> bool:
    return bool(np.abs(faces.colours[..., 1:]).sum() < 0.1 * _MIN_CHROMA * faces.coverage.sum())


def _may_join(matches: Matches, a: Ids, b: Ids) -> NDArray[np.bool_]:
    return np.asarray((matches.table.polarity[a] * matches.table.polarity[b] <= 0) & ~matches.sides.ruled_out(a, b))


def _join_probabilities(places: Sequence[Place], side_count: int) -> csr_array:
    """For any two sides, the probability that they face each other on the lid."""
    piece, row, col, top = np.array([place[:4] for place in places], np.intp).T
    probability = np.array([place.probability for place in places])
    row, col = row - row.min(), col - col.min()
    width = col.max() + 2

    def facing(direction: int, step: int) -> csr_array:
        at = 4 * piece + (top + direction) % 4, row * width + col + step
        return coo_array((probability, at), shape=(side_count, (row.max() + 2) * width)).tocsr()

    one_way = facing(1, 1) @ facing(3, 0).T + facing(2, width) @ facing(0, 0).T
    return csr_array(one_way + one_way.T)


def _agreement_nats(matches: Matches, places: Sequence[Place]) -> float:
    """The log odds that the lid's sure neighbours are true mates, by how the matcher ranks them, rather than chance.

    A chance neighbour's rank is uniform. Of true mates, 60% are taken to rank by Zipf's law, 30% to be merely tab
    against blank, and 10% to be seen too badly even for that.
    """
    count = len(matches.sides)
    joined = _join_probabilities(places, count).tocoo()
    sure = joined.data > _SURE**2
    a, b = joined.row[sure].astype(np.intp), joined.col[sure].astype(np.intp)
    mates, rivals = matches.table.mates, count / 2
    ranks: Floats = np.array(
        [
            list(mates[i]).index(j) + 1 if j in mates[i] else rivals / 2
            for i, j in zip(a.tolist(), b.tolist(), strict=True)
        ]
    )
    possible = _may_join(matches, a, b) & ~matches.table.flat[a] & ~matches.table.flat[b]
    by_rank = count / (ranks * (np.log(rivals) + 0.6))
    return float(np.log(0.1 + possible * (0.3 * count / rivals + 0.6 * by_rank)).sum() / 2)
