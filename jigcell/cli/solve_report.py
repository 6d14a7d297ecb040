"""What `jigcell solve` says: solution.json, and the closing summary."""

import cmath
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jigcell.cli.solve_causes import explain
from jigcell.config.files import write_json
from jigcell.geometry import Pose
from jigcell.geometry.curves import as_curve, centroid
from jigcell.solver import Place, Solution
from jigcell.solver.causes import Cause
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import HARMLESS, Detection, Reason
from jigcell.vision.piece import Piece

MOST_NAMED = 8
"""The summary names this many of a kind, and solution.json has the rest."""


@dataclass(frozen=True, eq=False)
class Solved:
    detections: Detections
    pieces: Sequence[Piece]
    """The haul's pieces, with the corners that matching settled on."""
    solution: Solution
    motions: Sequence[Mapping[int, Pose]]
    """For each layout, what lays each of its pieces in place."""
    causes: Sequence[Cause] = ()

    def explanations(self) -> list[dict[str, str]]:
        return [explain(cause, self.detections, len(self.solution.layouts)) for cause in self.causes]

    def places(self) -> dict[int, Place]:
        return {
            placement.piece: Place(puzzle, placement.row, placement.col)
            for puzzle, layout in enumerate(self.solution.layouts)
            for placement in layout.placements
        }


def write_solution(path: Path, solved: Solved, timings_s: Mapping[str, float]) -> None:
    solution, places = solved.solution, solved.places()
    pieces = []
    for number, sighting in enumerate(solved.detections.pieces):
        entry = {"id": number, **_spot(sighting.image, sighting.x, sighting.y)}
        entry |= dict.fromkeys(("puzzle", "row", "col", "rotation_deg"))
        if (place := places.get(number)) is not None:
            turn = solved.motions[place.puzzle][number].turn
            entry |= _place(place) | {"rotation_deg": _rotation_deg(sighting, turn)}
        pieces.append(entry | {"confidence": round(float(solution.confidence[number]), 3)})
    content = {
        "status": "complete" if solution.complete else "incomplete",
        "puzzles": [{"rows": int(layout.rows), "cols": int(layout.cols)} for layout in solution.layouts],
        "timings_s": {stage: round(seconds, 3) for stage, seconds in timings_s.items()},
        "pieces": pieces,
        "holes": [_place(place) for place in solution.holes],
        "doubtful": [_place(place) for place in solution.doubtful],
        "strays": [int(number) for number in solution.strays],
        "rejected": [
            _spot(photo.name, *centroid(reject.outline_px)) | {"reason": str(reject.reason)}
            for photo in solved.detections.photos
            for reject in photo.rejects
            if reject.reason not in HARMLESS
        ],
        "repeated_photos": [{"image": copy, "same_as": first} for copy, first in solved.detections.repeats],
    }
    if solved.causes:
        content["causes"] = solved.explanations()
    write_json(path, content)


def summary(solved: Solved, folder: Path) -> Iterator[str]:
    solution, sightings = solved.solution, solved.detections.pieces
    yield from _photo_lines(solved.detections)
    grids = " and ".join(f"{layout.rows} x {layout.cols}" for layout in solution.layouts)
    if solution.complete:
        yield f"Complete: all {len(sightings)} pieces placed, {grids}."
    elif grids:
        yield f"Incomplete: {len(solved.places())} of {len(sightings)} pieces placed, {grids}."
    else:
        yield "Incomplete: no frame closes. Check that the edge pieces are all in the photos, the same way up."

    def named(place: Place) -> str:
        puzzle = f"puzzle {place.puzzle} " if len(solution.layouts) > 1 else ""
        return f"{puzzle}row {place.row} col {place.col}"

    if solution.holes:
        yield _listed("Holes", [named(place) for place in solution.holes])
    if solution.doubtful:
        yield _listed("In doubt", [named(place) for place in solution.doubtful])
    if solution.strays and grids:
        yield _listed("Set aside", [f"piece {number} in {sightings[number].image}" for number in solution.strays])
    for explanation in solved.explanations():
        yield f"Likely cause: {explanation['text']}"
    yield f"See assembled.png, solution.json and annotated/ in {folder}"


def _photo_lines(detections: Detections) -> Iterator[str]:
    yield f"Found {_count(len(detections.pieces), 'piece')} in {_count(len(detections.photos), 'photo')}."
    if detections.repeats:
        yield _listed("Given twice, used once", [f"{copy} is {first}" for copy, first in detections.repeats])
    for title, names in (
        ("Tilt removed by markers", [photo.name for photo in detections.photos if photo.levelled]),
        ("Touching, and split", [f"piece {n}" for n, sighting in enumerate(detections.pieces) if sighting.split]),
        ("Clipped by the frame, but used", [f"piece {n}" for n, seen in enumerate(detections.pieces) if seen.clipped]),
        (
            "No pieces in",
            [p.name for p in detections.photos if not p.sightings and not {r.reason for r in p.rejects} & HARMLESS],
        ),
    ):
        if names:
            yield _listed(title, names)
    for reason in (Reason.CUT_OFF, Reason.CLUMP):
        counts = Counter(
            photo.name for photo in detections.photos for reject in photo.rejects if reject.reason is reason
        )
        if counts:
            yield _listed(f"Left out, {reason}", [f"{count} in {name}" for name, count in counts.items()])
    rejects = [reject.reason for photo in detections.photos for reject in photo.rejects]
    if others := sum(reason in (Reason.SMALL, Reason.LARGE, Reason.SHAPE) for reason in rejects):
        yield f"Left out {_count(others, 'thing')} without a piece's size or shape."


def _listed(title: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return f"{title}: {', '.join(names[:MOST_NAMED])}{more}."


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _spot(image: str, x: float, y: float) -> dict[str, Any]:
    return {"image": image, "x": round(float(x), 1), "y": round(float(y), 1)}


def _place(place: Place) -> dict[str, Any]:
    return {"puzzle": int(place.puzzle), "row": int(place.row), "col": int(place.col)}


def _rotation_deg(sighting: Detection, turn: complex) -> float:
    """The clockwise turn from the photo as displayed, which differs from the levelled view's if the camera tilts."""
    shown, level = as_curve(sighting.outline_px), as_curve(sighting.piece.outline)
    return round(math.degrees(cmath.phase(turn * ((shown - shown.mean()).conj() @ level))) % 360, 1) % 360
