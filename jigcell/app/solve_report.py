"""The result of `solve`, its form in solution.json, and the words for the likely causes of an incomplete one."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jigcell.geometry import Pose
from jigcell.geometry.curves import as_curve, centroid
from jigcell.solver import Place, Solution, causes
from jigcell.solver.causes import Cause
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import HARMLESS, Detection
from jigcell.vision.piece import Piece

_MAX_NAMED = 4
"""Pieces or photos named in one sentence. More would not fit on two lines of a terminal."""


@dataclass(frozen=True, eq=False)
class Solved:
    detections: Detections
    pieces: Sequence[Piece]
    """The detected pieces, with the corners that matching settled on."""
    solution: Solution
    poses: Sequence[Mapping[int, Pose]]
    """For each layout, the pose that puts each of its pieces in its slot."""
    causes: Sequence[Cause]
    skipped: Sequence[str]
    timings_s: Mapping[str, float]

    def explanations(self) -> list[dict[str, str]]:
        return [_explain(cause, self.detections, len(self.solution.layouts)) for cause in self.causes]

    def places(self) -> dict[int, Place]:
        return {
            placement.piece: Place(puzzle, placement.row, placement.col)
            for puzzle, layout in enumerate(self.solution.layouts)
            for placement in layout.placements
        }

    def to_json(self) -> dict[str, Any]:
        """The content of solution.json."""
        solution, places = self.solution, self.places()
        pieces = []
        for number, detection in enumerate(self.detections.pieces):
            entry = {"id": number, **_spot(detection.image, detection.x, detection.y)}
            entry |= dict.fromkeys(("puzzle", "row", "col", "rotation_deg"))
            if (place := places.get(number)) is not None:
                turn = self.poses[place.puzzle][number].turn
                entry |= _place(place) | {"rotation_deg": _rotation_deg(detection, turn)}
            pieces.append(entry | {"confidence": round(float(solution.confidence[number]), 3)})
        content: dict[str, Any] = {
            "status": "complete" if solution.complete else "incomplete",
            "puzzles": [{"rows": int(layout.rows), "cols": int(layout.cols)} for layout in solution.layouts],
            "timings_s": {stage: round(seconds, 3) for stage, seconds in self.timings_s.items()},
            "pieces": pieces,
            "holes": [_place(place) for place in solution.holes],
            "doubtful": [_place(place) for place in solution.doubtful],
            "strays": [int(number) for number in solution.strays],
            "rejected": [
                _spot(photo.name, *centroid(reject.outline_px)) | {"reason": str(reject.reason)}
                for photo in self.detections.photos
                for reject in photo.rejects
                if reject.reason not in HARMLESS
            ],
            "repeated_photos": [{"image": copy, "same_as": first} for copy, first in self.detections.repeats],
        }
        if self.causes:
            content["causes"] = self.explanations()
        if self.skipped:
            content["skipped"] = self.skipped
        return content


def _explain(cause: causes.Cause, detections: Detections, puzzle_count: int) -> dict[str, str]:
    """The cause's entry in solution.json: its `kind`, and the `text` that the summary prints."""

    def named(pieces: Sequence[int]) -> str:
        return _some([f"piece {number} in {detections.pieces[number].image}" for number in pieces])

    match cause:
        case causes.RepeatedPieces(pairs):
            twins = _some([f"{named([first])} is {named([second])}" for first, second in pairs])
            kind = "repeated_pieces"
            text = f"the same pieces are in two photos ({twins}). Photograph each piece only once."
        case causes.MirroredPhotos(photos):
            names = _some([detections.photos[number].name for number in photos])
            kind = "mirrored_photo"
            text = (
                f"a photo is mirrored, compared with the rest ({names}). "
                "Flip it back, or turn its pieces over, so that all photos show the same face."
            )
        case causes.MirroredPieces(pieces):
            kind = "mirrored_piece"
            text = f"a piece is mirrored, as when it lies face down ({named(pieces)}). Turn it over."
        case causes.MissingLine(line):
            kind = "missing_row" if line.between_rows else "missing_column"
            text = _missing_line(cause, puzzle_count)
        case causes.ForeignPieces(pieces):
            kind = "foreign_piece"
            text = (
                f"a piece is from a different puzzle, or its outline was seen badly ({named(pieces)}). "
                "Check it in the photo."
            )
        case causes.FewPiecesFit():
            kind = "few_pieces_fit"
            text = "the pieces are from different puzzles, or their outlines are too poor to match. Check the photos."
    return {"kind": kind, "text": text}


def _missing_line(cause: causes.MissingLine, puzzle_count: int) -> str:
    line = cause.line
    noun = "row" if line.between_rows else "column"
    puzzle = f" of puzzle {line.puzzle}" if puzzle_count > 1 else ""
    if not cause.closed_up:
        return f"a {noun} is missing ({noun} {line.after + 1}{puzzle}). Look for pieces that are in no photo."
    return (
        f"a {noun} is missing, since {noun}s {line.after} and {line.after + 1}{puzzle} do not fit each other. "
        "Look for pieces that are in no photo. If there are none, the two parts are from different puzzles."
    )


def _some(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def _spot(image: str, x: float, y: float) -> dict[str, Any]:
    return {"image": image, "x": round(float(x), 1), "y": round(float(y), 1)}


def _place(place: Place) -> dict[str, Any]:
    return {"puzzle": int(place.puzzle), "row": int(place.row), "col": int(place.col)}


def _rotation_deg(detection: Detection, turn: complex) -> float:
    """The clockwise turn from the photo as displayed, which differs from the rectified view if the camera tilts."""
    shown, level = as_curve(detection.outline_px), as_curve(detection.piece.outline)
    return round(math.degrees(cmath.phase(turn * ((shown - shown.mean()).conj() @ level))) % 360, 1) % 360
